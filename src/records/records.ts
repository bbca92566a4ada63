import type { Core } from '../engine/core.ts';
export type Records<T> = { placeholder?: T };
export function createRecords<T>(_core: Core, _policy: string): Records<T> {
  throw new Error('PLACEHOLDER');
}
