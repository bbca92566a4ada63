import type { Core } from '../engine/core.ts';
import type { Sweeper } from '../engine/sweeper.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
export function partitionSweeper(_core: Core, _policy: PartitionPolicy): Sweeper {
  throw new Error('PLACEHOLDER');
}
