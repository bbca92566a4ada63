import type { Core } from '../engine/core.ts';
export type RestoreOptions = object;
export type RestoreReport = object;
export async function restore(_core: Core, _policy: string, _options: RestoreOptions): Promise<RestoreReport> {
  throw new Error('PLACEHOLDER');
}
