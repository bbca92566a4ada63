import type { Db } from 'mongodb';
import { ShelflifeError } from '../../policy/error.ts';

/** Makes an ObjectId of 24 hex digits. */
export type MakeObjectId = (hex: string) => unknown;

const makers = new WeakMap<object, MakeObjectId>();

/**
 * A driver refuses values that another major version made, so the class comes from an ObjectId that this very client
 * has read. Only the first call for a client gives a promise.
 */
export function objectIdMaker(db: Db): MakeObjectId | Promise<MakeObjectId> {
  return makers.get(db.client) ?? learn(db);
}

async function learn(db: Db): Promise<MakeObjectId> {
  const { topologyVersion } = await db.command({ hello: 1 }, { raw: false });
  const ObjectId: (new (hex: string) => unknown) | undefined = topologyVersion?.processId?.constructor;
  if (!ObjectId) {
    throw new ShelflifeError('UNSUPPORTED', 'This server is too old for shelflife.', {
      hint: 'Use MongoDB 6 or later.',
    });
  }
  const make: MakeObjectId = (hex) => new ObjectId(hex);
  makers.set(db.client, make);
  return make;
}
