import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { hasCode } from './rtdb-errors.ts';
import { PRIORITY } from './rtdb-export.ts';
import type { Hold } from './rtdb-hold.ts';
import { join, OWN } from './rtdb-keys.ts';
import { fitted } from './rtdb-pieces.ts';
import { fromLeaves, isNode, type Leaf, leavesOf } from './rtdb-values.ts';

/** A part of a record that one conditional write can remove. All paths are below the record. */
export interface Piece {
  readonly path: string;
  readonly leaves: readonly Leaf[];
}

/** What is copied in one write, and then taken out before the whole record is tried again. */
const ROUND = { leaves: 20_000, characters: 2_000_000 };
const IN_FLIGHT = 50;

/** The largest parts of a value that have at most `most` leaves, and none of the `spared` places. */
function* piecesIn(value: unknown, path: string, spared: readonly string[], most: number): Generator<Piece> {
  if (spared.includes(path)) return;
  if (path !== '' && !spared.some((place) => place.startsWith(`${path}/`))) {
    const leaves: Leaf[] = [];
    for (const leaf of leavesOf(value, path)) if (leaves.push(leaf) > most) break;
    if (leaves.length === 1 || (leaves.length <= most && weightOf(leaves) <= ROUND.characters))
      return yield { path, leaves };
  }
  if (isNode(value))
    for (const [key, child] of Object.entries(value)) yield* piecesIn(child, join(path, key), spared, most);
}

const weightOf = (leaves: readonly Leaf[]): number =>
  leaves.reduce((sum, [path, value]) => sum + path.length + String(value).length, 0);

export function nextRound(value: unknown, spared: readonly string[], most: number): Piece[] {
  const round: Piece[] = [];
  let [leaves, characters] = [0, 0];
  for (const piece of piecesIn(value, '', [OWN, ...spared], most)) {
    leaves += piece.leaves.length;
    characters += weightOf(piece.leaves);
    if (round.length > 0 && (leaves > ROUND.leaves || characters > ROUND.characters)) break;
    round.push(piece);
  }
  return round;
}

/**
 * Removes each piece on condition that it is still what was copied, for as long as the record is
 * `undisturbed`. Gives the number of leaves in a piece that was too big, if there was one.
 */
export async function takeOut(
  hold: Hold,
  round: readonly Piece[],
  undisturbed: () => boolean,
): Promise<number | undefined> {
  const { session, path, live, lastMarked } = hold;
  let tooBig: number | undefined;
  const failures: unknown[] = [];
  async function take(piece: Piece): Promise<void> {
    const isCopied = (value: unknown): boolean =>
      isDeepStrictEqual(new Map(leavesOf(value, piece.path)), new Map(piece.leaves));
    const mayGo = (value: unknown): boolean => undisturbed() && isCopied(value);
    const went = await session.transact(join(path, piece.path), (value) => (mayGo(value) ? null : undefined));
    // The mark went before the piece did, so a new record had taken the key, with an equal piece.
    const wasAnothers = went !== undefined && !live().hasChild(OWN) && lastMarked()?.hasChild(piece.path);
    if (wasAnothers) await putBack(hold, piece.leaves, () => true);
  }
  const tryTo = async (piece: Piece): Promise<void> => {
    if (tooBig || failures.length > 0) return;
    await take(piece).catch((error) => {
      if (hasCode(error, 'TOO_BIG')) tooBig = piece.leaves.length;
      else failures.push(error);
    });
  };
  await pMap(round, tryTo, { concurrency: IN_FLIGHT });
  if (failures.length > 0) throw failures[0];
  return tooBig;
}

/** Writes leaves back while that is `wanted`, each on condition that nothing has been written in its place since. */
export async function putBack(
  { connection, path, live }: Hold,
  leaves: readonly Leaf[],
  wanted: () => boolean,
): Promise<void> {
  async function restore(place: string, value: unknown): Promise<void> {
    if (!wanted()) return;
    const present = place ? live().child(place) : live();
    let isLeaf = present.exists() && !present.hasChildren();
    if (!present.exists()) {
      // Over REST, as the SDK can damage an emoji in a long message.
      const write = connection.rest('PUT', join(path, place), { headers: { 'if-match': 'null_etag' }, body: value });
      if (!isNode(value) || (await fitted(write))) {
        const { ok, text } = await write;
        if (ok) return;
        isLeaf = !isNode(JSON.parse(text));
      }
    }
    if (isLeaf || !isNode(value)) return;
    const children = Object.entries(value).filter(([key]) => !key.startsWith('.'));
    await pMap(children, ([key, child]) => restore(join(place, key), child), { concurrency: 8 });
    if (PRIORITY in value && children.length > 0 && present.getPriority() === null && wanted()) {
      await connection.rest('PUT', join(path, place, PRIORITY), { body: value[PRIORITY] });
    }
  }
  if (leaves.length > 0) await restore('', fromLeaves(leaves));
}
