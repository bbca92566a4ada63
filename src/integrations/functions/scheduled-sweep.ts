import type { ScheduleFunction, ScheduleOptions } from 'firebase-functions/v2/scheduler';
import type { Approve } from '../../engine/approval.ts';
import type { ExpireHandler } from '../../engine/outbox/outbox.ts';
import type { SweepReport } from '../../engine/report.ts';
import type { Store } from '../../engine/store.ts';
import { compilePolicies } from '../../policy/compile.ts';
import { ConfigError } from '../../policy/config-error.ts';
import { SECOND } from '../../policy/duration.ts';
import { ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import { checkedOptions } from '../../policy/options.ts';
import type { AlertsConfig, PolicyConfig } from '../../policy/schema.ts';
import { nearest } from '../../policy/suggest.ts';
import { validateConfig } from '../../policy/validate.ts';
import { OPTIONS } from '../../shelf-options.ts';
import { shelflife } from '../../shelflife.ts';
import { dialect as firestoreDialect } from '../../stores/firestore/firestore-dialect.ts';
import { firestore } from '../../stores/firestore/index.ts';
import { loadPackage } from '../../stores/load-package.ts';
import { log, logReport, sentence } from './cloud-log.ts';

/** A function is called at each run, and not at deployment: use one for what needs a secret or an initialized app. */
type Late<T> = T | (() => T);

/** The options of `onSchedule`, and what to sweep. */
export interface ScheduledSweepOptions<Name extends string = string> extends ScheduleOptions {
  policies: Late<Record<Name, PolicyConfig>>;
  /** The project's default Firestore database if left out. For the other: `() => rtdb(getDatabase())`. */
  store?: Late<Store | string> | undefined;
  /** The fingerprints of the held policies to approve, as the log gives them. `true` approves every future edit too. */
  approve?: Approve | undefined;
  /** Logs what would go, and changes nothing. */
  dryRun?: boolean | undefined;
  alerts?: Late<AlertsConfig> | undefined;
  /** By policy: called at least once for each record that it removes. */
  onExpire?: Partial<Record<NoInfer<Name>, ExpireHandler>> | undefined;
}

const DEFAULT_TIMEOUT = 300;
/** The platform's own, after RESET_VALUE. */
const PLATFORM_TIMEOUT = 60;
/** The seconds kept back for the steps in flight, the count of what is left, and alerts. */
const MARGIN = 20;

const resolve = <T>(value: Late<T>): T => (typeof value === 'function' ? (value as () => T)() : value);

function defaultFirestore(): Store {
  const { getApps, initializeApp } = loadPackage<typeof import('firebase-admin/app')>('firebase-admin/app');
  const { getFirestore } = loadPackage<typeof import('firebase-admin/firestore')>('firebase-admin/firestore');
  // The default app is the user's to initialize, perhaps later and with options.
  const named = (name: string): ReturnType<typeof initializeApp> | undefined =>
    getApps().find((app) => app.name === name);
  return firestore(getFirestore(named('[DEFAULT]') ?? named('shelflife') ?? initializeApp(undefined, 'shelflife')));
}

function budgetOf(timeout: NonNullable<ScheduleOptions['timeoutSeconds']>): string {
  const given = typeof timeout === 'object' && 'value' in timeout ? timeout.value() : timeout;
  const seconds = typeof given === 'number' && given > 0 ? given : PLATFORM_TIMEOUT;
  return `${Math.round(Math.max(seconds - MARGIN, seconds / 2) * SECOND)}ms`;
}

function checked(policies: unknown): Record<string, PolicyConfig> {
  const valid = validateConfig({ policies }).policies;
  if (Object.keys(valid).length === 0) throw new ConfigError(['policies'], 'There are no policies.', 'Add one.');
  for (const [name, { archive }] of Object.entries(valid)) {
    if (!archive) continue;
    throw new ConfigError(
      ['policies', name, 'archive'],
      "A function's files are lost when it stops, and the archive with them.",
      'Copy the records in `onExpire` or with `webhook`, or use `shelflife sweep` on a host with a disk.',
    );
  }
  return valid;
}

function throwUnlessWell({ policies }: SweepReport): void {
  const troubles = policies.flatMap(({ policy, error, hold }) => {
    if (error) return { code: error.code, text: `"${policy}" failed: ${sentence(error)}` };
    return hold ? { code: 'HELD' as const, text: `"${policy}" is held: ${sentence(hold)}` } : [];
  });
  if (troubles[0]) throw new ShelflifeError(troubles[0].code, troubles.map(({ text }) => text).join(' '));
}

/**
 * A scheduled function that removes what is expired. It stops cleanly before its timeout, and the next run goes on
 * from there; runs may overlap. It throws if a policy failed or is held, so that an alert on its errors fires.
 *
 * @example
 * export const cleanup = scheduledSweep({ schedule: 'every 60 minutes', policies: { codes: { expireAt: 'expiresAt' } } });
 */
export function scheduledSweep<const Name extends string>(options: ScheduledSweepOptions<Name>): ScheduleFunction {
  const { policies, store, approve, dryRun, alerts, onExpire = {}, ...schedule } = options;
  const timeoutSeconds = schedule.timeoutSeconds ?? DEFAULT_TIMEOUT;
  if (!schedule.schedule) {
    throw new ConfigError(['schedule'], 'There is no schedule.', "Add one, as in schedule: 'every 60 minutes'.");
  }
  // A mistake should fail the deployment, not the first run.
  checkedOptions({ approve, dryRun }, { approve: OPTIONS.sweep.approve, dryRun: OPTIONS.sweep.dryRun });
  // The other keys are the platform's, which ignores those that it does not know.
  for (const key of Object.keys(schedule)) {
    const meant = nearest(key, ['store', 'approve', 'dryRun', 'alerts', 'onExpire']);
    if (meant) throw new ConfigError([key], `Unknown key "${key}".`, `Did you mean "${meant}"?`);
  }
  if (typeof policies !== 'function') {
    const valid = checked(policies);
    if (store === undefined || typeof store === 'object') compilePolicies(valid, store?.dialect ?? firestoreDialect);
  }

  async function sweep(): Promise<SweepReport> {
    const budget = budgetOf(timeoutSeconds);
    const shelf = shelflife({
      policies: checked(resolve(policies)),
      alerts: resolve(alerts),
      store: resolve(store ?? defaultFirestore),
    });
    try {
      // Any other failure is in the report, or is thrown.
      shelf.on('failure', ({ policy, error, retrying }) => {
        if (!retrying && error.code === 'DELIVERY') log('WARNING', sentence(error), { event: 'failure', policy });
      });
      for (const [name, handler] of Object.entries<ExpireHandler | undefined>(onExpire)) {
        if (handler) shelf.onExpire(name, handler);
      }
      return await shelf.sweep({ approve, dryRun, budget });
    } finally {
      // A store that was given ready-made serves the next run too.
      if (typeof store !== 'object') await shelf.close();
    }
  }

  const { onSchedule } = loadPackage<typeof import('firebase-functions/v2/scheduler')>(
    'firebase-functions/v2/scheduler',
  );
  return onSchedule({ ...schedule, timeoutSeconds }, async () => {
    const report = await sweep().catch((cause: unknown) => {
      // Cloud Functions logs only the message of what is thrown.
      const error = toShelflifeError(cause);
      throw new ShelflifeError(error.code, sentence(error), { cause });
    });
    logReport(report);
    throwUnlessWell(report);
  });
}
