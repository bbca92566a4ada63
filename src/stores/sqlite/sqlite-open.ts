import { resolve } from 'node:path';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { sqlite } from './index.ts';
import { IN_MEMORY } from './sqlite-file.ts';

/** As other tools write them: `//USER:PASSWORD@…`, where `C:\` is a drive, or an option such as `?key=…`. */
const LOGIN = /^sqlite:\/\/(?![a-z]:[\\/])[^/\\:]*:.*@|[?&;]\w*(key|password|pwd|token)=/i;

/** The store at `sqlite:PATH`. A relative path starts from `baseDir`. */
export function openSqlite(address: string, baseDir: string): Store {
  // Taken for a path, it would be shown in every message that names the file.
  if (LOGIN.test(address)) {
    throw new ShelflifeError('CONFIG', 'An SQLite address takes no user, password or key.', {
      hint: 'Write sqlite:PATH. For an encrypted file, open it yourself and pass sqlite(db).',
    });
  }
  const path = address.replace(/^sqlite:(\/\/)?/i, '');
  return sqlite(path === '' || path === IN_MEMORY ? path : resolve(baseDir, path));
}
