import type { Store } from '../../engine/store.ts';
export function openFirestore(_address: string, _baseDir: string): Store {
  throw new Error('PLACEHOLDER');
}
