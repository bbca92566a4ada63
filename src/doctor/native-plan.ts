import type { Core } from '../engine/core.ts';
import { formatDuration } from '../policy/duration.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import { capitalized, type Finding } from './finding.ts';
import type { NativeTtl, NativeTtls } from './inspector.ts';
import { apart, follows, implies, nativeKeep, sparing, standsFor } from './native-meaning.ts';
import { type Owned, ownerOf } from './native-owned.ts';

/** `adopt` changes nothing in the database: a rule that `native: true` finds in place becomes shelflife's own. */
export interface NativeStep {
  readonly action: 'install' | 'adopt' | 'retime' | 'remove';
  readonly policy: FieldPolicy;
  /** The rule as it is, or for `install` as it will be. */
  readonly ttl: NativeTtl;
  /** The policy asks for the rule, or shelflife installed it. Any other is changed only by `apply`. */
  readonly managed: boolean;
}

export interface NativePlan {
  readonly steps: readonly NativeStep[];
  /** The rules that `native: true` asks for, and the live ones that go against a policy. */
  readonly wanted: readonly { readonly policy: FieldPolicy; readonly ttl: NativeTtl }[];
  readonly unwanted: readonly NativeTtl[];
  /** What no step will mend. */
  readonly problems: readonly Finding[];
}

/** Whether the step makes the database delete something, or sooner. That needs an approved policy. */
export const deletesMore = ({ action, policy, ttl }: NativeStep): boolean =>
  action === 'install' || (action === 'retime' && nativeKeep(policy) < ttl.keep);

export function describeStep({ action, policy, ttl }: NativeStep): string {
  const keep = formatDuration(nativeKeep(policy));
  if (action === 'retime') return `Change ${ttl.title}: ${formatDuration(ttl.keep)} → ${keep}`;
  if (action === 'remove') return `Turn off ${ttl.title}`;
  return `Turn on ${ttl.title}: ${ttl.keep === 0 ? 'at' : `${keep} after`} ${ttl.field}`;
}

/** What must happen to each of the policy's records as it goes, and would not if the database deleted it. */
async function dutyOf(core: Core, policy: FieldPolicy): Promise<string | undefined> {
  const declared = (['archive', 'webhook', 'cascade'] as const).find((key) => policy[key]);
  const duty = declared ?? ((await core.feedsOutbox(policy)) ? 'onExpire handler' : undefined);
  return duty && `the ${duty} of the policy "${policy.name}"`;
}

/** The harm that a live rule does to the policies on its collection, each with its duty. */
function harmOf(ttl: NativeTtl, duties: ReadonlyMap<FieldPolicy, string | undefined>): Finding | undefined {
  const touched = [...duties.keys()].filter((policy) => !apart(ttl.where, policy.where));
  const harm = (code: Finding['code'], policy: FieldPolicy, what: string, fix: string): Finding => ({
    code,
    severity: 'error',
    collection: policy.collection,
    policy: policy.name,
    message: `${capitalized(ttl.title)} ${what}.`,
    fix,
  });
  const bound = touched.find((policy) => duties.get(policy));
  if (bound) return harm('native-bypass', bound, `deletes without ${duties.get(bound)}`, `Remove it: ${ttl.removal}`);
  if (touched.some((policy) => follows(ttl, policy))) return undefined;

  const fix = `If that is meant, declare it as a policy too. If not, remove it: ${ttl.removal}`;
  const sooner = touched.find(({ field, keep }) => field === ttl.field && ttl.keep < keep);
  const holder = touched.find(
    (policy) => !implies(ttl.where, ttl.field === policy.field ? sparing(policy) : policy.where),
  );
  if (holder) {
    return harm(
      'native-bypass',
      holder,
      `deletes records that the \`where\` of the policy "${holder.name}" keeps`,
      fix,
    );
  }
  return sooner && harm('native-sooner', sooner, tooSoon(ttl, sooner), fix);
}

const tooSoon = (ttl: NativeTtl, policy: FieldPolicy): string =>
  `deletes ${formatDuration(ttl.keep)} after ${ttl.field}, but the policy "${policy.name}" keeps records for ${formatDuration(policy.keep)}`;

/** Compares the live rules of one collection with the policies on it. Read-only. */
export async function planNative(
  core: Core,
  native: NativeTtls | undefined,
  { collection, live, owned }: { collection: string; live: readonly NativeTtl[]; owned: readonly Owned[] },
): Promise<NativePlan> {
  const policies = core.covering(collection);
  const duties = new Map<FieldPolicy, string | undefined>();
  for (const policy of policies) duties.set(policy, await dutyOf(core, policy));
  const dutyNear = (policy: FieldPolicy): string | undefined =>
    [...duties].find(([other, duty]) => duty && !apart(policy.where, other.where))?.[1];

  async function refusalOf(policy: FieldPolicy): Promise<string | undefined> {
    if (!native) return `${core.store.dialect.title} has no TTL of its own`;
    if (dutyNear(policy)) return `the database would delete without ${dutyNear(policy)}`;
    if (policy.window || policy.rate)
      return `the database would not keep to its \`${policy.window ? 'window' : 'rate'}\``;
    return native.refuse(policy);
  }

  const steps: NativeStep[] = [];
  const problems: Finding[] = [];
  const wanted: { policy: FieldPolicy; ttl: NativeTtl }[] = [];
  const unwanted: NativeTtl[] = [];
  const settled = new Set<string>();
  // Of policies that differ only in `keep`, the shortest decides, as it does in a sweep.
  for (const policy of policies.toSorted((a, b) => Number(b.native) - Number(a.native) || a.keep - b.keep)) {
    const twin = live.find((ttl) => standsFor(ttl, policy));
    if (!policy.native && (!twin || ownerOf(twin, owned) || !native?.editor)) continue;
    const refusal = await refusalOf(policy);
    if (policy.native && refusal) {
      const message = `\`native: true\` is refused for the policy "${policy.name}": ${refusal}.`;
      const fix = 'Remove `native: true`. The sweeper carries out the policy without it.';
      // Where there is no TTL at all, it asks only for the index, which is merged in any case.
      const severity = native ? 'error' : 'info';
      problems.push({ code: 'native-refused', severity, collection, policy: policy.name, message, fix });
    }
    if (refusal || !native) continue;
    const ttl = twin ?? (await native.describe(policy));
    if (settled.has(ttl.name)) continue;
    settled.add(ttl.name);
    if (policy.native) wanted.push({ policy, ttl });
    const step = { policy, ttl, managed: policy.native };
    if (!twin) steps.push({ ...step, action: 'install' });
    else if (twin.keep !== nativeKeep(policy)) steps.push({ ...step, action: 'retime' });
    else if (policy.native && ownerOf(twin, owned) !== policy.name) steps.push({ ...step, action: 'adopt' });
  }

  for (const ttl of live.filter(({ name }) => !settled.has(name))) {
    const owner = ownerOf(ttl, owned);
    const harm = harmOf(ttl, duties);
    const answerable = core.policies().find(({ name }) => name === (owner && (harm?.policy ?? owner)));
    if (harm || answerable) unwanted.push(ttl);
    if (answerable?.kind === 'field') steps.unshift({ action: 'remove', policy: answerable, ttl, managed: true });
    else if (harm) problems.push(harm);
    else if (owner && !policies.some((policy) => follows(ttl, policy))) {
      const message = `${capitalized(ttl.title)} still deletes for the policy "${owner}", which is no longer in the config.`;
      problems.push({ code: 'drift', severity: 'warning', collection, message, fix: `Remove it: ${ttl.removal}` });
    }
  }
  return { steps, wanted, unwanted, problems };
}

/** A step that has not been taken, as `doctor` and a worker report it. */
export function driftOf(step: NativeStep, fix = 'Run: shelflife apply'): Finding[] {
  const { action, policy, ttl } = step;
  if (action === 'adopt') return [];
  const about = { collection: ttl.collection, policy: policy.name, fix };
  if (action === 'retime' && !deletesMore(step)) {
    const message = `${capitalized(ttl.title)} ${tooSoon(ttl, policy)}.`;
    return [{ ...about, code: 'native-sooner', severity: 'error', message }];
  }
  const message = {
    install: `The policy "${policy.name}" asks for \`native: true\`, but the database has no such TTL.`,
    retime: `${capitalized(ttl.title)} ${tooSoon(ttl, policy)}.`,
    remove: `${capitalized(ttl.title)} still deletes, but no longer stands for the policy "${policy.name}".`,
  }[action];
  return [{ ...about, code: 'drift', severity: action === 'remove' ? 'error' : 'warning', message }];
}
