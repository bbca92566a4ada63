import type { Core } from '../core.ts';
/** Puts parked records back in line, and says how many. */
export async function retryParked(_core: Core, _policy: string): Promise<number> {
  throw new Error('PLACEHOLDER');
}
