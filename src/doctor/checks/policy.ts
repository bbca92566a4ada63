import type { Core } from '../../engine/core.ts';
import { findStuck } from '../../engine/stuck.ts';
import type { MissingIndex } from '../../engine/sweeper.ts';
import { counted } from '../../engine/wording.ts';
import {
  type CascadeLink,
  type FieldPolicy,
  type PartitionPolicy,
  type Policy,
  targetOf,
} from '../../policy/policy.ts';
import type { Finding } from '../finding.ts';
import type { Inspector } from '../inspector.ts';
import { checkProgress } from './progress.ts';

const flatten = (links: readonly CascadeLink[]): CascadeLink[] =>
  links.flatMap((link) => [link, ...flatten(link.cascade)]);

export const linksOf = (policy: Policy): CascadeLink[] =>
  policy.kind === 'field' && typeof policy.cascade === 'object' ? flatten(policy.cascade) : [];

/** The policy's own index, and those by which its cascade finds children. */
export async function checkIndexes(
  core: Core,
  inspector: Inspector,
  policy: FieldPolicy,
  index: MissingIndex | undefined,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  if (index) {
    findings.push({
      code: 'missing-index',
      severity: 'warning',
      collection: policy.collection,
      policy: policy.name,
      message: `The policy "${policy.name}" needs the index ${index.description}, over ${counted(index.records)}.`,
      fix: 'Run: shelflife apply',
    });
  }
  for (const { collection, foreignKey } of linksOf(policy)) {
    if ((await inspector.isIndexed?.(collection, foreignKey)) !== false) continue;
    findings.push({
      code: 'missing-index',
      severity: 'warning',
      collection,
      policy: policy.name,
      message: `"${foreignKey}" has no index, so each step of the cascade of the policy "${policy.name}" reads all of ${collection}.`,
      fix: `Create an index on ${foreignKey} in ${core.store.dialect.title}.`,
    });
  }
  return findings;
}

export async function checkPartitions(core: Core, policy: PartitionPolicy): Promise<Finding[]> {
  const now = await core.clock.now();
  const [stuck, earliest = now] = await Promise.all([
    findStuck(core, policy),
    core.sweeper(policy).earliest({ cutoff: now }),
  ]);
  const strays = stuck.map(
    ({ attention, message, hint, count, atLeast, ids }): Finding => ({
      code: 'stray-partition',
      severity: attention ? 'warning' : 'info',
      collection: targetOf(policy),
      policy: policy.name,
      message,
      fix: hint,
      count,
      estimate: atLeast,
      ids,
    }),
  );
  const lateness = now - earliest;
  const overdue = (patience: number) => (lateness > patience ? { text: 'partitions', lateness } : undefined);
  return [...strays, ...(await checkProgress(core, policy, undefined, overdue))];
}
