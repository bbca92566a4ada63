import { randomUUID } from 'node:crypto';
import { Mongoose } from 'mongoose';
import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { mongodb } from '../../src/stores/mongodb/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { withDatabase } from '../support/mongod.js';

export const ago = (minutes) => new Date(Date.now() - minutes * 60_000);

/** A Mongoose of its own, not yet connected to a fresh database. */
export function unconnected() {
  const url = withDatabase(process.env.SHELFLIFE_TEST_MONGODB_URL, `test_${randomUUID().slice(0, 13)}`);
  const mongoose = new Mongoose();
  onTestFinished(async () => {
    if (mongoose.connection.readyState !== 1) return;
    await Promise.allSettled(Object.values(mongoose.models).map((model) => model.$init));
    await mongoose.connection.dropDatabase();
    await mongoose.disconnect();
  });
  return {
    mongoose,
    url,
    connect: () => mongoose.connect(url, { w: 1 }),
    raw: (name) => mongoose.connection.db.collection(name),
  };
}

/** Connected, with a shelf on a manual clock. */
export async function connected(policies = {}) {
  const setting = unconnected();
  await setting.connect();
  const clock = manualClock();
  const shelf = shelflife({ store: mongodb(setting.mongoose.connection.db), policies, clock });
  onTestFinished(() => shelf.close());
  return { ...setting, shelf, clock };
}
