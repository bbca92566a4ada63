import pLimit from 'p-limit';
import type { FieldPolicy } from '../../policy/policy.ts';
import { isMarked, removeClaimed } from './rtdb-claim.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';

/** A record that is removed in pieces is held in memory. */
const oneAtATime = pLimit(1);

/**
 * Removes the record at `path`, of any size, if `condition` holds for it at the moment that it goes. Gives the value
 * that went, or `undefined`. `condition` may run more than once, and never sees null.
 */
export async function removeIf(
  connection: RtdbConnection,
  policy: FieldPolicy,
  path: string,
  condition: (value: unknown) => boolean,
): Promise<unknown> {
  let claimed = false;
  try {
    const removed = await connection.transact(path, (value) => {
      claimed = isMarked(value);
      return value !== null && !claimed && condition(value) ? null : undefined;
    });
    if (!claimed) return removed;
  } catch (error) {
    if (!hasCode(error, 'TOO_BIG')) throw error;
  }
  return oneAtATime(() => removeClaimed(connection, policy, path, condition));
}
