/*
 * Removing a record that is too big for one write.
 *
 * Only a write of one path can carry a condition, so pieces cannot simply be deleted: the record may be renewed
 * meanwhile. They are moved instead. Each move is one atomic write, which takes leaves out of the record, keeps them
 * under _shelflife/pieces, notes the claim under _shelflife/claims and marks the record. The fields that the policy
 * reads stay, so the record stays expired, and in the index. As soon as what is left fits in one write, it is removed
 * on the usual condition, and that is the moment of deletion. If the condition fails first, the pieces go back.
 * A record that has lost its mark was replaced or removed, and its pieces are dropped.
 */
import { randomUUID } from 'node:crypto';
import type { DataSnapshot } from 'firebase-admin/database';
import { ShelflifeError } from '../../policy/error.ts';
import { isExpired } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { agrees, digest, join, OWN, protectJson, segmentsOf } from './rtdb-keys.ts';
import { keysOf } from './rtdb-listing.ts';
import { fitted, removeInPieces, writeInPieces } from './rtdb-pieces.ts';
import type { Session } from './rtdb-session.ts';
import { asRecord, childrenOf, decidingPaths, fromLeaves, isNode, type Leaf, leavesOf } from './rtdb-values.ts';

export const CLAIMS = `${OWN}/claims`;
const VERSION = 1;
const MOST_LEAVES = 20_000;
const MOST_CHARACTERS = 2_000_000;

export interface Claim {
  readonly v: number;
  readonly path: string;
  /** The digest of the policy's name. */
  readonly policy: string;
}

const piecesOf = (path: string): string => `${OWN}/pieces/${digest(path)}`;
export const isMarked = (value: unknown): boolean => isNode(value) && value[OWN] === VERSION;

async function readPieces(connection: RtdbConnection, path: string): Promise<Leaf[]> {
  const leaves: Leaf[][] = [];
  for await (const key of keysOf(connection, piecesOf(path))) {
    const parts: string[] | null = (await connection.get(join(piecesOf(path), key))).val();
    leaves.push(parts ? JSON.parse(parts.join('')) : []);
  }
  return leaves.flat();
}

function together(value: unknown, moved: readonly Leaf[]): unknown {
  return isMarked(value) ? fromLeaves([...moved, ...leavesOf(value)].filter(([path]) => path !== OWN)) : value;
}

/** A record as it would be had no pieces been taken from it. */
export async function reassemble(connection: RtdbConnection, path: string, value: unknown): Promise<unknown> {
  return isMarked(value) ? together(value, await readPieces(connection, path)) : value;
}

/** One claimed record, kept up to date by a listener. */
interface Hold {
  readonly session: Session;
  live(): DataSnapshot;
}

/**
 * Runs `work` unless another process is at the record. The server frees the lock when the socket closes, and a
 * session has only one socket, so no move of a dead or frozen holder can arrive later.
 */
async function holding<T>(
  connection: RtdbConnection,
  path: string,
  work: (hold: Hold) => Promise<T>,
): Promise<T | undefined> {
  const session = await connection.session();
  const [lock, me] = [`${OWN}/locks/${digest(path)}`, randomUUID()];
  let stop: (() => void) | undefined;
  await session.run(join(lock, me), (mine) => mine.onDisconnect().remove());
  try {
    if ((await session.transact(lock, (holder) => (holder ? undefined : { [me]: VERSION }))) === undefined)
      return undefined;
    let live: DataSnapshot | Error;
    const note = (latest: DataSnapshot | Error): void => {
      live = latest;
    };
    stop = await session.listen(path, (record) => record, note, note);
    return await work({
      session,
      live() {
        if (live instanceof Error) throw live;
        return live;
      },
    });
  } finally {
    stop?.();
    await session.run(join(lock, me), (mine) => mine.remove().then(() => mine.onDisconnect().cancel()));
  }
}

/** Puts back what was moved, wherever nothing has been written since, and ends the claim. */
async function release(
  connection: RtdbConnection,
  path: string,
  { session, live }: Hold,
  moved: readonly Leaf[],
): Promise<void> {
  for (let from = 0; from < moved.length && live().hasChild(OWN); from += MOST_LEAVES) {
    const record = live();
    const isFree = (leaf: string): boolean => {
      const above = segmentsOf(leaf).map((_, depth, keys) => record.child(keys.slice(0, depth + 1).join('/')));
      return !record.hasChild(leaf) && above.every((node) => node.hasChildren() || !node.exists());
    };
    await writeInPieces(
      connection,
      path,
      moved.slice(from, from + MOST_LEAVES).filter(([leaf]) => isFree(leaf)),
    );
  }
  if (live().hasChild(OWN)) await session.update({ [join(path, OWN)]: null });
  await removeInPieces(connection, piecesOf(path));
  await session.update({ [join(CLAIMS, digest(path))]: null });
}

function nextPiece(policy: FieldPolicy, value: unknown, most: number): Leaf[] {
  const spared = [OWN, ...decidingPaths(policy)].map(segmentsOf);
  const piece: Leaf[] = [];
  let characters = 0;
  for (const leaf of leavesOf(value)) {
    if (spared.some((field) => agrees(field, segmentsOf(leaf[0])))) continue;
    characters += leaf[0].length + String(leaf[1]).length;
    if (piece.length > 0 && (piece.length >= most || characters > MOST_CHARACTERS)) break;
    piece.push(leaf);
  }
  return piece;
}

export function tooBigToRemove(path: string, why: string): ShelflifeError {
  return new ShelflifeError('UNSUPPORTED', `The record /${path} is too big ${why}.`, {
    hint: `Check that the policy's path is right. If so, and the record has expired, run: firebase database:remove /${path}`,
  });
}

/** Removes a record in pieces if `condition` holds for it to the end, and gives it whole. */
export function removeClaimed(
  connection: RtdbConnection,
  policy: FieldPolicy,
  path: string,
  condition: (value: unknown) => boolean,
): Promise<unknown> {
  return holding(connection, path, async (hold) => {
    const { session, live } = hold;
    const claim: Claim = { v: VERSION, path, policy: digest(policy.name) };
    let moved = await readPieces(connection, path);
    let whole: unknown;
    const isDue = (value: unknown): boolean => {
      whole = together(value, moved);
      return value !== null && condition(whole);
    };
    const remove = async (): Promise<void> => {
      if ((await session.transact(path, (value) => (isDue(value) ? null : undefined))) === undefined) whole = undefined;
    };
    // A move comes only after the record was too big to remove. Then it is too big for others to replace, too.
    for (let most = MOST_LEAVES; !(await fitted(remove())); ) {
      const value: unknown = live().val();
      if (moved.length > 0 && !isMarked(value)) {
        await removeInPieces(connection, piecesOf(path));
        moved = [];
      } else if (isDue(value)) {
        const piece = nextPiece(policy, value, most);
        const move = {
          ...Object.fromEntries(piece.map(([leaf]) => [join(path, leaf), null])),
          [join(piecesOf(path), String(moved.length))]: protectJson(JSON.stringify(piece)).match(/.{1,1000000}/gs),
          [join(CLAIMS, digest(path))]: claim,
          [join(path, OWN)]: VERSION,
        };
        if (piece.length > 0 && (await fitted(session.update(move)))) moved = moved.concat(piece);
        else if (piece.length > 1) most = piece.length >> 1;
        else throw tooBigToRemove(path, 'to remove, even in pieces');
      }
    }
    await release(connection, path, hold, moved);
    return whole;
  });
}

export function claimsIn(claims: DataSnapshot, policy: FieldPolicy): Claim[] {
  return childrenOf(claims)
    .map((claim): Claim => claim.val())
    .filter((claim) => claim.policy === digest(policy.name));
}

/** Ends the claims that were interrupted, but for those on records that are still expired: a pass finds these. */
export async function settleClaims(connection: RtdbConnection, policy: FieldPolicy, cutoff: number): Promise<void> {
  const claims = await connection.get(CLAIMS);
  for (const { v, path } of claimsIn(claims, policy)) {
    if (v !== VERSION) {
      throw new ShelflifeError('FORMAT', `The claim on /${path} has format version ${v}.`, {
        hint: 'Upgrade shelflife.',
      });
    }
    await holding(connection, path, async (hold) => {
      const value: unknown = hold.live().val();
      const [collection, keys] = [segmentsOf(policy.collection), segmentsOf(path)];
      const covered = keys.length === collection.length + 1 && agrees(collection, keys);
      if (isMarked(value) && covered && isExpired(policy, asRecord(policy, keys.at(-1) as string, value), cutoff))
        return;
      await release(connection, path, hold, isMarked(value) ? await readPieces(connection, path) : []);
    });
  }
}
