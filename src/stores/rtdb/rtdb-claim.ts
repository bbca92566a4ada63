/*
 * Removing a record that is too big for one write.
 *
 * Only a write of one path can carry a condition, so pieces cannot simply be deleted: the record may be renewed
 * meanwhile. Each round first makes one write that copies some pieces to _shelflife/pieces, notes the claim under
 * _shelflife/claims and marks the record. Then it removes each of those pieces, if it is still what was copied.
 * The fields that the policy reads stay, so the record stays expired, and in the index. As soon as what is left fits
 * in one write, it is removed on the usual condition, and that is the moment of deletion. If the condition fails
 * first, the pieces go back. A record that has lost its mark was replaced or removed, and its copies are dropped.
 */
import { isDeepStrictEqual } from 'node:util';
import type { DataSnapshot } from 'firebase-admin/database';
import { ShelflifeError } from '../../policy/error.ts';
import { isExpired } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { nextRound, putBack, takeOut } from './rtdb-dismantle.ts';
import { isUnseen, unseenAt } from './rtdb-export.ts';
import { type Hold, holding } from './rtdb-hold.ts';
import { agrees, digest, join, OWN, protectJson, segmentsOf } from './rtdb-keys.ts';
import { keysOf } from './rtdb-listing.ts';
import { fitted, removeInPieces } from './rtdb-pieces.ts';
import { asRecord, childrenOf, decidingPaths, fromLeaves, isNode, type Leaf, leavesOf } from './rtdb-values.ts';

export const CLAIMS = `${OWN}/claims`;
const VERSION = 1;
const LARGEST_PIECE = 5000;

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

function together(value: unknown, copied: readonly Leaf[]): unknown {
  if (!isMarked(value)) return value;
  return fromLeaves([...copied, ...leavesOf(value)].filter((leaf) => leaf[0] !== OWN && !isUnseen(leaf)));
}

/** A record as it would be had no pieces been taken from it. */
export async function reassemble(connection: RtdbConnection, path: string, value: unknown): Promise<unknown> {
  return isMarked(value) ? together(value, await readPieces(connection, path)) : value;
}

/** Puts back what was taken out of a record that is still marked, and ends the claim. */
async function release(hold: Hold, copied: readonly Leaf[]): Promise<void> {
  const { connection, session, path, live } = hold;
  const isClaimed = (): boolean => live().hasChild(OWN);
  await putBack(hold, copied, isClaimed);
  if (isClaimed()) await session.update({ [join(path, OWN)]: null });
  await removeInPieces(connection, piecesOf(path));
  await session.update({ [join(CLAIMS, digest(path))]: null });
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
    const spared = decidingPaths(policy);
    let copied = await readPieces(connection, path);
    let removed: unknown;
    const remove = async (): Promise<void> => {
      const rest = await session.transact(path, (value) =>
        value !== null && condition(together(value, copied)) ? null : undefined,
      );
      removed = together(rest, copied);
    };

    for (let most = LARGEST_PIECE; !(await fitted(remove())); ) {
      const before = live();
      const value: unknown = before.val();
      if (copied.length > 0 && !isMarked(value)) {
        await removeInPieces(connection, piecesOf(path));
        copied = [];
      }
      if (value === null || !condition(together(value, copied))) continue;
      const round = nextRound(value, spared, most);
      const places = round.map((piece) => piece.path);
      const leaves = [...round.flatMap((piece) => piece.leaves), ...unseenAt(before, places)];
      if (leaves.length === 0) throw tooBigToRemove(path, 'to remove, even in pieces');
      await session.update({
        [join(piecesOf(path), String(copied.length))]: protectJson(JSON.stringify(leaves)).match(/.{1,1000000}/gs),
        [join(CLAIMS, digest(path))]: claim,
        [join(path, OWN)]: VERSION,
      });
      copied = copied.concat(leaves);

      const isSame = (place: string): boolean =>
        isDeepStrictEqual(live().child(place).val(), before.child(place).val());
      const tooBig = await takeOut(hold, round, () => session.isOpen() && live().hasChild(OWN) && spared.every(isSame));
      if (tooBig === 1) throw tooBigToRemove(path, 'to remove, even in pieces');
      if (tooBig) most = Math.ceil(tooBig / 4);
    }
    await release(hold, copied);
    return removed;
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
      await release(hold, isMarked(value) ? await readPieces(connection, path) : []);
    });
  }
}
