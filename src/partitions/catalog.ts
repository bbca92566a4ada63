import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import { DAY } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import { type NameParts, nameReader, prefixOf } from '../policy/partition-pattern.ts';
import { type PartitionPolicy, targetOf } from '../policy/policy.ts';
import type { PartitionStore } from './partition-store.ts';
import { asLongBuckets, type Partition, type Period, partitionNamed } from './period.ts';

export interface Catalog {
  /** Oldest first. */
  readonly partitions: readonly Partition[];
  /** Names beside them that stand for no period. They are never touched. */
  readonly strays: readonly string[];
}

const ALL_TIME: Period = { start: -Infinity, end: Infinity };
const stores = new WeakMap<Core, Promise<PartitionStore>>();

const written = new WeakMap<Core, Set<string>>();

/** The application makes this policy's partitions through shelflife: none yet is no typo, and a number is a day. */
export function expectPartitions(core: Core, policy: string): void {
  written.set(core, (written.get(core) ?? new Set<string>()).add(policy));
}

export const isWrittenHere = (core: Core, { name }: PartitionPolicy): boolean => written.get(core)?.has(name) === true;

export function partitionStoreOf(core: Core): Promise<PartitionStore> {
  const { store } = core;
  if (!store.partitions) throw new ShelflifeError('UNSUPPORTED', `${store.dialect.title} has no partitions.`);
  const found = stores.get(core) ?? store.partitions();
  stores.set(core, found);
  return found;
}

/** Whether anything under a year, month or day can lie in `within`, in any zone. */
function mayOverlap({ yyyy, MM, dd }: NameParts, within: Period): boolean {
  if (yyyy === undefined) return true;
  const day = MM === undefined ? undefined : dd;
  const start = Date.UTC(yyyy, (MM ?? 1) - 1, day ?? 1);
  const end = day === undefined ? Date.UTC(yyyy, MM ?? 12) : start + DAY;
  return start - DAY < within.end && end + DAY > within.start;
}

const pathOf = (parent: string, name: string): string => (parent === '' ? name : `${parent}/${name}`);

/** Read-only: the partitions that overlap `within`. On a nested store it lists only the nodes that can hold them. */
export async function readCatalog(core: Core, policy: PartitionPolicy, within: Period = ALL_TIME): Promise<Catalog> {
  const store = await partitionStoreOf(core);
  const levels = store.nested ? policy.pattern.text.split('/') : [policy.pattern.text];
  const first = levels.findIndex((level) => level.includes('{'));
  const strays: string[] = [];
  const partitions: Partition[] = [];
  let parents = [levels.slice(0, first).join('/')];

  for (let depth = first; depth < levels.length; depth++) {
    const read = nameReader(levels.slice(0, depth + 1).join('/'));
    const prefix = depth === first ? prefixOf(levels[depth] as string).toLowerCase() : '';
    const listed = await pMap(parents, async (parent) => ({ parent, names: await store.list(parent) }), {
      concurrency: 8,
    });
    parents = [];
    for (const { parent, names } of listed) {
      for (const name of names) {
        const path = pathOf(parent, name);
        const last = depth === levels.length - 1;
        const parts = last ? undefined : read(path);
        const partition = last ? partitionNamed(policy, path) : undefined;
        if (parts && mayOverlap(parts, within)) parents.push(path);
        if (partition && partition.start < within.end && partition.end > within.start) partitions.push(partition);
        if (!parts && !partition && name.toLowerCase().startsWith(prefix)) strays.push(path);
      }
    }
  }
  return { partitions: partitions.sort((a, b) => a.start - b.start), strays };
}

/** At least the partitions that overlap `within`, each with the deadline by which it is dropped. */
export async function datedPartitions(
  core: Core,
  policy: PartitionPolicy,
  within: Period,
): Promise<readonly Partition[]> {
  const numbered = /\{(millis|seconds)\}/.test(policy.pattern.text) && !isWrittenHere(core, policy);
  const { partitions } = await readCatalog(core, policy, numbered ? ALL_TIME : within);
  return numbered ? asLongBuckets(policy, partitions) : partitions;
}

/** The partitions whose deadline is at or before `cutoff`, oldest first. */
export async function expiredPartitions(core: Core, policy: PartitionPolicy, cutoff: number): Promise<Partition[]> {
  const partitions = await datedPartitions(core, policy, { start: -Infinity, end: cutoff - policy.keep });
  return partitions.filter(({ deadline }) => deadline <= cutoff);
}

/** The strays, without shelflife's own names and those that another policy sees to. */
export async function strayNames(core: Core, policy: PartitionPolicy): Promise<string[]> {
  const { strays } = await readCatalog(core, policy);
  const others = core.policies().filter((other) => other.name !== policy.name);
  const isTaken = (name: string): boolean =>
    others.some(
      (other) =>
        `${targetOf(other)}/`.startsWith(`${name}/`) || (other.kind === 'partitions' && partitionNamed(other, name)),
    );
  return strays.filter((name) => !name.startsWith('_shelflife') && !isTaken(name));
}
