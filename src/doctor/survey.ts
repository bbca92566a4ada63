import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import { type Finding, notChecked } from './finding.ts';
import type { Inspector, NativeTtl } from './inspector.ts';

const MOST_COLLECTIONS = 500;
export const AT_ONCE = 4;

export interface Survey {
  /** The live native rules of each collection that is to be looked at. Undefined where they could not be read. */
  readonly collections: ReadonlyMap<string, readonly NativeTtl[] | undefined>;
  /** What could not be read. */
  readonly findings: readonly Finding[];
}

export const coveredCollections = (core: Core): string[] => [
  ...new Set(core.policies().flatMap((policy) => (policy.kind === 'field' ? [policy.collection] : []))),
];

/** Reads the native rules of some collections. */
export async function readTtls({ native }: Inspector, names: readonly string[]): Promise<Survey> {
  const findings = new Map<string, Finding>();
  const read = async (name: string): Promise<[string, NativeTtl[] | undefined]> => {
    try {
      return [name, (await native?.list(name)) ?? []];
    } catch (error) {
      const finding = notChecked('Native TTL', native?.all ? null : name, error);
      findings.set(finding.message, finding);
      return [name, undefined];
    }
  };
  return { collections: new Map(await pMap(names, read, { concurrency: AT_ONCE })), findings: [...findings.values()] };
}

/** The collections of the policies, and then all others, each with its native rules. */
export async function survey(core: Core, inspector: Inspector): Promise<Survey> {
  const covered = coveredCollections(core);
  const listed = await inspector.collections(MOST_COLLECTIONS + 1);
  const read = await readTtls(inspector, [...new Set([...covered, ...listed.slice(0, MOST_COLLECTIONS)])]);
  const collections = new Map(read.collections);

  // A rule for a group of collections may meet none of those at the top.
  const met = new Set([...collections.values()].flatMap((ttls = []) => ttls.map(({ name }) => name)));
  for (const ttl of (await inspector.native?.all?.().catch(() => undefined)) ?? []) {
    if (!met.has(ttl.name)) collections.set(ttl.collection, [ttl]);
  }
  const cut: Finding = {
    code: 'not-checked',
    severity: 'info',
    collection: null,
    message: `Only the first ${MOST_COLLECTIONS} collections, and those of the policies, were examined.`,
    fix: 'To have another one examined, give it a policy.',
  };
  return { collections, findings: [...read.findings, ...(listed.length > MOST_COLLECTIONS ? [cut] : [])] };
}
