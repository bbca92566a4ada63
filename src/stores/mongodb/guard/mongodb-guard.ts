import type { Core } from '../../../engine/core.ts';
export function mongodbGuard(_handle: unknown, _core: Core, _database?: string): unknown {
  throw new Error('PLACEHOLDER');
}
