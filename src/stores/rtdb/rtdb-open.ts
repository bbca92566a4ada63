import { createRequire } from 'node:module';
import type { Store } from '../../engine/store.ts';
import { parseAddress } from './rtdb-address.ts';
import { RtdbConnection } from './rtdb-connection.ts';
import { loadApp } from './rtdb-session.ts';
import { rtdbStore } from './rtdb-store.ts';

/** The SDK prints a warning for each write that fails, which shelflife reports once, with its cause. */
function quietenSdk(): void {
  const admin = createRequire(createRequire(import.meta.url).resolve('firebase-admin/database'));
  admin('firebase-admin/database');
  createRequire(admin.resolve('@firebase/database-compat/standalone'))('@firebase/logger').setLogLevel('error');
}

/** A store from the address in a config, with Google's default credentials. */
export function openRtdb(address: string, _baseDir: string): Store {
  const url = parseAddress(address);
  const options = { credential: loadApp().applicationDefault() };
  quietenSdk();
  return rtdbStore(new RtdbConnection(url, options));
}
