import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import type { EventMap } from '../engine/events.ts';
import type { PolicyReport } from '../engine/report.ts';
import { at } from '../policy/config-error.ts';
import { MINUTE, parseDuration, SECOND } from '../policy/duration.ts';
import type { AlertsConfig } from '../policy/schema.ts';
import { createChannels } from './alerting/channels.ts';
import { Dispatcher } from './alerting/dispatcher.ts';
import { askIfLate, fromLateness, fromState, fromStuck, fromSweep } from './alerting/observe.ts';
import { Outage } from './alerting/outage.ts';
import { Steady } from './alerting/steady.ts';
import { Unreachable } from './alerting/unreachable.ts';
import { overhear } from './monitored.ts';

/** How long a worker's failure, lateness or recovery must last to be news: a new primary takes a few seconds. */
const SETTLE = 5 * SECOND;
/** A worker counts lateness from when a `window` opened, so such a policy's oldest record is asked for, this often. */
const ASK_EVERY = 10 * MINUTE;

/** Sends alerts for the core's events. The returned function stops that, and waits for those on their way. */
export function sendAlerts(core: Core, config: AlertsConfig, settle: number = SETTLE): () => Promise<void> {
  const lateAfter = at(['alerts', 'lateAfter'], () => parseDuration(config.lateAfter ?? '5m'));
  const outage = new Outage(core);
  const dispatcher = new Dispatcher(core, createChannels(config), outage, settle);
  const states = new Map<string, EventMap['state']>();
  const asked = new Map<string, number>();
  let suspicion: NodeJS.Timeout | undefined;

  const unreachable = new Unreachable(core, outage, dispatcher);
  const worker = new Steady(settle, (policy, seen) =>
    seen.failed && states.get(policy)?.error?.code === 'UNREACHABLE'
      ? unreachable.suspect(policy, seen.failed)
      : dispatcher.report([[policy, seen]]),
  );

  const onState = (event: EventMap['state']): void => {
    const before = states.get(event.policy);
    states.set(event.policy, event);
    outage.noteState(event);
    if (event.error?.message !== before?.error?.message) unreachable.forget(event.policy);
    worker.see(event.policy, fromState(event, before));
  };

  const onPulse = async ({ policy: name, lateness }: EventMap['pulse']): Promise<void> => {
    const { state, error } = states.get(name) ?? {};
    const policy = core.policies().find((one) => one.name === name);
    if (!policy || (state !== 'active' && state !== 'waiting')) return;
    if (state === 'active' && !error) worker.see(name, { failed: null });
    if (!policy.window) return worker.see(name, fromLateness(policy, lateness, lateAfter));
    if (performance.now() - (asked.get(name) ?? -ASK_EVERY) < ASK_EVERY) return;
    asked.set(name, performance.now());
    worker.see(name, await askIfLate(core, name, lateAfter));
  };

  const onLease = ({ policy, held }: EventMap['lease']): void => {
    outage.noteLease(policy, held);
    // Another holder may have opened or closed these meanwhile, so what was seen before counts for nothing.
    worker.forget(policy, held ? ['failed'] : ['late', 'stuck']);
    const current = states.get(policy);
    if (held && current?.error) worker.see(policy, fromState(current, undefined));
  };

  // A heartbeat, a start or a whole sweep has failed. Only a running worker is there to ask again in a moment.
  const onFailure = ({ policy, error: { code, message, hint } }: EventMap['failure']): void => {
    if (policy !== undefined || code === 'DELIVERY') return;
    const check = (): Promise<void> => {
      suspicion = undefined;
      outage.suspect({ message, hint });
      return dispatcher.report([]);
    };
    if (states.size === 0) core.track(check());
    else suspicion ??= setTimeout(check, settle).unref();
  };

  const reportSweep = async (reports: readonly PolicyReport[]): Promise<void> => {
    const observe = async (report: PolicyReport) => [report.policy, await fromSweep(core, report, lateAfter)] as const;
    await dispatcher.report(await pMap(reports, observe, { concurrency: 4 }));
  };

  const on = overhear(core.events);
  const off = [
    on('state', onState),
    on('pulse', onPulse),
    on('lease', onLease),
    on('failure', onFailure),
    on('retried', ({ policy }) => unreachable.retried(policy)),
    // The courier tries again by itself, while its policy stays active.
    on('failure', ({ policy, error }) => policy && error.code === 'UNREACHABLE' && unreachable.retried(policy)),
    on('stuck', ({ policy, stuck }) => worker.see(policy, fromStuck(stuck))),
    on('swept', ({ dryRun, policies }) => dryRun || core.track(reportSweep(policies))),
  ];
  return async () => {
    for (const stop of off) stop();
    clearTimeout(suspicion);
    worker.stop();
    await dispatcher.stop();
  };
}
