import { resolve } from 'node:path';
import type { Store } from '../../engine/store.ts';
import { sqlite } from './index.ts';
import { IN_MEMORY } from './sqlite-file.ts';

/** The store at `sqlite:PATH`. A relative path starts from `baseDir`. */
export function openSqlite(address: string, baseDir: string): Store {
  const path = address.replace(/^sqlite:(\/\/)?/i, '');
  return sqlite(path === '' || path === IN_MEMORY ? path : resolve(baseDir, path));
}
