import type { MongodbConnection } from './mongodb-connection.ts';

/**
 * How far the majority, or a secondary picked at random, is behind the primary, in whole seconds as milliseconds.
 * `hello` needs no permission, and never reaches a hidden member, which may be delayed on purpose.
 */
export async function replicationLag(connection: MongodbConnection): Promise<number | undefined> {
  const { lastWrite, hosts = [], passives = [] } = await connection.hello();
  if (!lastWrite || hosts.length + passives.length < 2) return undefined;
  const secondary = await connection.db
    .command({ hello: 1 }, { readPreference: 'secondaryPreferred', signal: AbortSignal.timeout(2000) })
    .catch(() => undefined);
  const reached = [lastWrite.majorityWriteDate, secondary?.lastWrite?.lastWriteDate].filter(Boolean).map(Number);
  return Math.max(0, Number(lastWrite.lastWriteDate) - Math.min(...reached));
}
