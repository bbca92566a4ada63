import type { Core } from '../engine/core.ts';
export type Partitioned<T> = { placeholder?: T };
export function createPartitioned<T>(_core: Core, _policy: string): Partitioned<T> {
  throw new Error('PLACEHOLDER');
}
