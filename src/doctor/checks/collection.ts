import type { Core } from '../../engine/core.ts';
import { formatDuration, HOUR, MINUTE } from '../../policy/duration.ts';
import { deadlineOf } from '../../policy/expiry.ts';
import { type FieldPolicy, targetOf } from '../../policy/policy.ts';
import { attempt, brokenPolicy, capitalized, type Finding } from '../finding.ts';
import type { Inspector, NativeTtl, Sample, StoredRecord } from '../inspector.ts';
import { matches } from '../matches.ts';
import { asPolicy, follows, standsFor } from '../native-meaning.ts';
import { namesDeadline, timeFields } from '../time-fields.ts';
import { checkKeep } from './lifetimes.ts';
import { checkIndexes, linksOf } from './policy.ts';
import { checkProgress, checkTtl, overdueIn } from './progress.ts';
import { type Rule, tally } from './rule.ts';
import { checkTimes } from './times.ts';
import { checkArrays, checkValues } from './values.ts';
import { checkWhere } from './where.ts';

/** Whether a policy reaches into the collection under another name: as a group, a wildcard path or a cascade. */
function isReached(core: Core, collection: string): boolean {
  const names = core
    .policies()
    .flatMap((policy) => [targetOf(policy), ...linksOf(policy).map((link) => link.collection)]);
  return names.some(
    (name) =>
      name
        .replace(/^(\*\*)?\//, '')
        .split('/')[0]
        ?.toLowerCase() === collection.toLowerCase(),
  );
}

/** A field that is named like a deadline and is mostly in the past, where nothing deletes. */
function checkUnruled(collection: string, sample: Sample, now: number): Finding[] {
  for (const { field, format, values } of timeFields(sample.records, namesDeadline)) {
    const past = values.filter(({ time }) => time < now - HOUR);
    if (past.length < values.length / 2) continue;
    const { text, figures } = tally(past, sample);
    const oldest = formatDuration(now - Math.min(...past.map(({ time }) => time)), 1);
    const message = `In ${text}, ${field} is up to ${oldest} in the past, and no rule deletes from this collection.`;
    const fix = `If they should go, add a policy with expireAt: ${field} and format: ${format}. \`shelflife init\` drafts it.`;
    return [{ code: 'no-rule', severity: 'warning', collection, message, fix, ...figures }];
  }
  return [];
}

/** A rule on another field than the policy's: only the records tell which of the two comes first. */
function checkRace(policies: readonly FieldPolicy[], { ttl, policy: native, sample }: Rule): Finding[] {
  const [first] = policies;
  if (!ttl || !first || ttl.opaque || policies.some((policy) => policy.field === ttl.field)) return [];
  const hits = sample.records.filter(({ data }) => {
    const deleted = deadlineOf(native, data);
    const deadlines = policies.map((policy) => deadlineOf(policy, data)).filter((one) => typeof one === 'number');
    return typeof deleted === 'number' && deadlines.length > 0 && deleted < Math.min(...deadlines) - MINUTE;
  });
  if (hits.length === 0) return [];
  const { text, figures } = tally(hits, sample);
  const message = `${capitalized(ttl.title)} deletes ${text} sooner than the policy "${first.name}" does.`;
  const fix = `If that is meant, declare it as a policy too. If not, remove it: ${ttl.removal}`;
  return [
    {
      code: 'native-sooner',
      severity: 'error',
      collection: ttl.collection,
      policy: first.name,
      message,
      fix,
      ...figures,
    },
  ];
}

/** All that is to be said about the data of one collection, under its policies and its native rules. */
export async function checkCollection(
  core: Core,
  inspector: Inspector,
  collection: string,
  ttls: readonly NativeTtl[],
): Promise<Finding[]> {
  const policies = core.covering(collection);
  let sampled: Promise<Sample> | undefined;
  const sample = (): Promise<Sample> => {
    sampled ??= inspector.sample(
      collection,
      policies.flatMap((policy) => [policy, ...policy.where].map(({ field }) => field)),
    );
    return sampled;
  };
  async function ruleOf(policy: FieldPolicy, ttl?: NativeTtl): Promise<Rule> {
    const read = { sample: await sample(), extremes: await inspector.extremes(policy) };
    const matching = new Set<StoredRecord>();
    for (const record of [...read.sample.records, ...read.extremes]) {
      if (await matches(inspector, policy, record)) matching.add(record);
    }
    return { policy, ttl, ...read, matching, now: await core.clock.now() };
  }
  const checkData = async (rule: Rule): Promise<Finding[]> => [
    ...checkArrays(rule),
    ...checkTimes(rule),
    ...(await attempt(`The values of ${rule.policy.field}`, collection, () => checkValues(core, rule))),
  ];

  async function checkPolicy(policy: FieldPolicy): Promise<Finding[]> {
    const checked = await core
      .sweeper(policy)
      .check()
      .then(
        (index) => ({ index }),
        (error: unknown) => brokenPolicy(policy, error),
      );
    if ('code' in checked) return [checked];
    const rule = await ruleOf(policy);
    // A time series is left to the database, which keeps a bucket until its last record expires.
    const coarse = ttls.some((ttl) => ttl.coarse && follows(ttl, policy));
    const overdue = (patience: number) => (coarse ? undefined : overdueIn(rule, patience));
    return [
      ...checkKeep(rule),
      ...(await checkData(rule)),
      ...(await attempt('Its `where`', collection, () => checkWhere(inspector, policy, rule.sample))),
      ...(await attempt('The indexes', collection, () => checkIndexes(core, inspector, policy, checked.index))),
      ...(await attempt('Its approval', collection, () => checkProgress(core, policy, checked.index, overdue))),
    ];
  }

  async function checkNativeRule(ttl: NativeTtl): Promise<Finding[]> {
    const rule = await ruleOf(asPolicy(ttl, core.store.dialect), ttl);
    const state = checkTtl(rule, inspector.native?.patience ?? 0);
    if (policies.some((policy) => standsFor(ttl, policy))) return state;
    return [...state, ...checkKeep(rule), ...checkRace(policies, rule), ...(await checkData(rule))];
  }

  const findings: Finding[] = [];
  for (const policy of policies) {
    findings.push(...(await attempt(`The policy "${policy.name}"`, collection, () => checkPolicy(policy))));
  }
  for (const ttl of ttls)
    findings.push(...(await attempt(capitalized(ttl.title), collection, () => checkNativeRule(ttl))));
  if (policies.length > 0 || ttls.length > 0 || isReached(core, collection)) return findings;
  return [
    ...(await attempt('Its records', collection, async () =>
      checkUnruled(collection, await sample(), await core.clock.now()),
    )),
  ];
}
