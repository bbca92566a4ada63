import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { loadPackage } from '../load-package.ts';
import { firestore } from './index.ts';

const ADDRESS = /^firestore:\/\/([\w.:-]+)(?:\/([\w-]+|\(default\)))?\/?$/i;

/** The store at `firestore://PROJECT[/DATABASE]`, with Google's default credentials. */
export function openFirestore(address: string, _baseDir: string): Store {
  const [, projectId, databaseId = '(default)'] = ADDRESS.exec(address) ?? [];
  if (!projectId) {
    // It is not repeated, as what makes it wrong may be a password or a key.
    throw new ShelflifeError('CONFIG', 'This is not the address of a Firestore database.', {
      hint: 'Write firestore://PROJECT or firestore://PROJECT/DATABASE.',
    });
  }
  const { Firestore } = loadPackage<typeof import('firebase-admin/firestore')>('firebase-admin/firestore');
  const instance = new Firestore({ projectId, databaseId });
  return {
    ...firestore(instance),
    async close() {
      // It rejects if the client never got credentials, and waits for any request that hangs.
      await Promise.race([instance.terminate().catch(() => undefined), sleep(1000, undefined, { ref: false })]);
    },
  };
}
