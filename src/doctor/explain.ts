import type { Core } from '../engine/core.ts';
export type Explanation = object;
export async function explain(_core: Core, _policy: string, _id: unknown): Promise<Explanation> {
  throw new Error('PLACEHOLDER');
}
