import { nowIn } from './hiding.ts';
import { isDuplicateKey, Way } from './make-way.ts';
import { afterWrite, Preparer, returnId } from './prepared-write.ts';
import { policiesOf, type Scope, type Write } from './scope.ts';

/** Runs one insert, replacement or update through `send`, as if expired records were gone. */
export async function writeOne<T>(scope: Scope, given: Write, send: (write: Write) => Promise<T>): Promise<T> {
  const policies = policiesOf(scope);
  if (policies.length === 0) return send(given);
  const { options } = given;
  const preparer = new Preparer(scope, policies, await nowIn(scope));
  await preparer.readUpserts([given], options);
  const write = preparer.prepare(given);
  const way = new Way(scope, options);
  if (!way.canRetry(write)) await way.clear([write]);

  for (let tries = 1; ; tries++) {
    try {
      const result = await send(write);
      await afterWrite(scope, policies, options);
      return result;
    } catch (error) {
      if (!isDuplicateKey(error) || !way.canRetry(write)) throw way.labelled(error);
      if (!Way.isWorthRetrying(write, tries, await way.clear([write]))) throw error;
    } finally {
      returnId(given, write);
    }
  }
}
