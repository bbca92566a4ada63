import type { Store } from '../../engine/store.ts';
export function openMongodb(_address: string, _baseDir: string): Store {
  throw new Error('PLACEHOLDER');
}
