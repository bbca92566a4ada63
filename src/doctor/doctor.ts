import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import { formatDuration, SECOND } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import { coreOf, shelflife } from '../shelflife.ts';
import { checkCollection } from './checks/collection.ts';
import { checkOutbox } from './checks/outbox.ts';
import { checkPartitions } from './checks/policy.ts';
import { attempt, brokenPolicy, type Finding, needsAttention, SEVERITIES } from './finding.ts';
import { driftOf } from './native-plan.ts';
import { surveyNative } from './native-survey.ts';
import { AT_ONCE, coveredCollections, survey } from './survey.ts';

export type { Finding } from './finding.ts';

export interface DoctorOptions {
  /** Look only at the collections of the policies, and not at the rest of the database. */
  readonly policiesOnly?: boolean;
}

export interface DoctorReport {
  /** False if there is an error or a warning. */
  readonly ok: boolean;
  readonly store: string;
  /** How many of each were examined. */
  readonly checked: { readonly collections: number; readonly nativeTtls: number; readonly policies: number };
  /** The gravest first. */
  readonly findings: Finding[];
}

type Examination = { findings: readonly Finding[]; collections: number; nativeTtls: number };

const CLOCK_TOLERANCE = 5 * SECOND;

async function checkClock({ store }: Core): Promise<Finding[]> {
  const before = Date.now();
  const time = await store.now();
  // The database read its clock at some moment between the two.
  const ahead = Math.max(before - time, 0) + Math.min(Date.now() - time, 0);
  if (Math.abs(ahead) <= CLOCK_TOLERANCE) return [];
  const off = `${formatDuration(Math.round(ahead / SECOND) * SECOND, 2)} ${ahead > 0 ? 'ahead of' : 'behind'}`;
  const message = `This host's clock is ${off} the database's, so deadlines that an application computes here are off by as much.`;
  const fix = 'Set whichever clock is wrong, and keep it right with NTP. shelflife itself goes by the database.';
  return [{ code: 'host-clock', severity: 'warning', collection: null, message, fix }];
}

async function examine(core: Core, { policiesOnly }: DoctorOptions): Promise<Examination> {
  const inspector = await core.store.inspector();
  const { collections, findings } = await survey(
    core,
    policiesOnly ? { ...inspector, collections: async () => [] } : inspector,
  );
  const covered = coveredCollections(core);
  const chosen = [...collections].filter(([name]) => !policiesOnly || covered.includes(name));
  const ttls = chosen.flatMap(([, live = []]) => live);
  const policies = core.policies();
  const subject = { collections: chosen.map(([name]) => name), policies, ttls, baseDir: core.baseDir };

  const checks: (() => Promise<readonly Finding[]>)[] = [
    () =>
      attempt('Native TTL', null, async () => {
        const { steps, problems } = await surveyNative(core, inspector);
        return [...problems, ...steps.flatMap((step) => driftOf(step))];
      }),
    () => attempt('The database', null, async () => (await inspector.checks?.(subject)) ?? []),
    ...chosen.map(
      ([name, live = []]) =>
        () =>
          checkCollection(core, inspector, name, live),
    ),
    ...policies.map((policy) => () => attempt('The outbox', null, () => checkOutbox(core, policy))),
    ...policies
      .filter((policy) => policy.kind === 'partitions')
      .map((policy) => () => checkPartitions(core, policy).catch((error: unknown) => [brokenPolicy(policy, error)])),
  ];
  const found = await pMap(checks, (check) => check(), { concurrency: AT_ONCE });
  return { findings: [...findings, ...found.flat()], collections: chosen.length, nativeTtls: ttls.length };
}

/** The store's database or, where it names only a server, each database that can be read. */
async function examineAll(core: Core, options: DoctorOptions): Promise<Examination[]> {
  const databases = core.policies().length === 0 ? await (await core.store.inspector()).databases?.() : undefined;
  if (!databases) return [await examine(core, options)];
  return pMap(
    databases,
    async ({ name, store }) => {
      const shelf = shelflife({ store, policies: {}, baseDir: core.baseDir });
      try {
        const { findings, ...counts } = await examine(coreOf(shelf), options);
        return {
          ...counts,
          findings: findings.map((one) => (one.collection === null ? one : { ...one, database: name })),
        };
      } catch (error) {
        // It holds nothing that this user may see, or was dropped a moment ago.
        if (error instanceof ShelflifeError && error.code === 'NO_DATABASE')
          return { findings: [], collections: 0, nativeTtls: 0 };
        throw error;
      } finally {
        await shelf.close();
      }
    },
    { concurrency: 2 },
  );
}

/** Says why data is not expiring, or expires wrongly. It only reads, and each read is bounded. */
export async function doctor(core: Core, options: DoctorOptions = {}): Promise<DoctorReport> {
  const clock = await checkClock(core);
  const examined = await examineAll(core, options);
  const all = [...clock, ...examined.flatMap(({ findings }) => findings)];
  const distinct = new Map(all.map((one) => [JSON.stringify([one.database, one.collection, one.message]), one]));
  const findings = [...distinct.values()].sort(
    (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity),
  );
  const sum = (key: 'collections' | 'nativeTtls'): number => examined.reduce((total, one) => total + one[key], 0);
  const checked = { collections: sum('collections'), nativeTtls: sum('nativeTtls'), policies: core.policies().length };
  return { ok: !findings.some(needsAttention), store: core.store.label, checked, findings };
}
