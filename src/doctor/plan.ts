import type { Core } from '../engine/core.ts';
export type PlanOptions = object;
export type Plan = object;
export async function plan(_core: Core, _options: PlanOptions): Promise<Plan> {
  throw new Error('PLACEHOLDER');
}
