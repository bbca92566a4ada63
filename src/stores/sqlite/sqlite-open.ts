import type { Store } from '../../engine/store.ts';
export function openSqlite(_address: string, _baseDir: string): Store {
  throw new Error('PLACEHOLDER');
}
