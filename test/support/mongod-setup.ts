import { startReplicaSet } from './mongod.js';

// One server for the whole run. A test that changes server-wide settings or sets fail points starts its own.
export default async function setup() {
  if (process.env.SHELFLIFE_TEST_MONGODB_URL) return undefined;
  const server = await startReplicaSet();
  process.env.SHELFLIFE_TEST_MONGODB_URL = server.url;
  return server.close;
}
