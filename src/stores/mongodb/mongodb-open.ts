import type { MongoClient } from 'mongodb';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { loadPackage } from '../load-package.ts';
import { MongodbConnection } from './mongodb-connection.ts';
import { mongodbStore } from './mongodb-store.ts';

const DEFAULTS = { appName: 'shelflife', serverSelectionTimeoutMS: 5000, connectTimeoutMS: 5000 };

function badAddress(reason: string): ShelflifeError {
  return new ShelflifeError('CONFIG', `The MongoDB address is not valid: ${reason.replace(/\.$/, '')}.`, {
    hint: 'Write it as mongodb://USER:PASSWORD@HOST/DATABASE, with any of @ : / ? # % in the password percent-encoded.',
  });
}

/** A store with a client of its own. */
export function openMongodb(address: string, _baseDir?: string): Store {
  const driver = loadPackage<{ MongoClient: typeof MongoClient }>('mongodb');
  // The driver would take the part of a password after an "@" for the host, and name it in its errors.
  if (/@[^=]*@/.test(address)) throw badAddress('it holds more than one "@"');
  const defaults = Object.entries(DEFAULTS).filter(([key]) => !new RegExp(`[?&]${key}=`, 'i').test(address));
  try {
    const client = new driver.MongoClient(address, Object.fromEntries(defaults));
    // Where the address names none, the driver's answer is "test".
    const named = /^[^/]*\/\/[^/]*\/[^?]/.test(address);
    const connection = new MongodbConnection(client, named ? client.options.dbName : undefined);
    return mongodbStore(connection, () => client.close());
  } catch (error) {
    // No cause is kept, as the driver's error can quote the address.
    throw badAddress((error as Error).message.replaceAll(address, '…'));
  }
}
