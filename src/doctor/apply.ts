import type { Core } from '../engine/core.ts';
export type ApplyOptions = object;
export type ApplyReport = object;
export async function apply(_core: Core, _options: ApplyOptions): Promise<ApplyReport> {
  throw new Error('PLACEHOLDER');
}
