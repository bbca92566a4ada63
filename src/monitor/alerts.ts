import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import type { PolicyReport, PolicyState } from '../engine/report.ts';
import { at } from '../policy/config-error.ts';
import { MINUTE, parseDuration, SECOND } from '../policy/duration.ts';
import type { AlertsConfig } from '../policy/schema.ts';
import { createChannels } from './alerting/channels.ts';
import { Dispatcher } from './alerting/dispatcher.ts';
import type { Kind, Observations } from './alerting/incident.ts';
import { fromLateness, fromState, fromStuck, fromSweep } from './alerting/observe.ts';

/** How long a worker's failure, lateness or recovery must last to be news: a new primary takes a few seconds. */
const SETTLE = 5 * SECOND;
/** A lease runs out in an outage, so having held it this shortly before counts. */
const LEASE_MEMORY = 2 * MINUTE;
/** The worker that should speak may be gone too, so after this long the others do. */
const SPEAK_ANYWAY = 15 * MINUTE;

/**
 * Workers cannot agree through a database that is away, so they go by what they knew before: the one that had the
 * first policy speaks. So does a process that has never reached the database, and cannot know of any other.
 */
function electSpeaker(core: Core, off: (() => void)[]): (lasted: number) => boolean {
  let hasSeenWorkers = false;
  let ledUntil = -Infinity;
  off.push(
    core.events.on('state', ({ state }) => {
      hasSeenWorkers ||= state !== 'failed';
    }),
    core.events.on('lease', ({ policy, held }) => {
      if (policy === core.policies()[0]?.name) ledUntil = held ? Infinity : performance.now();
    }),
  );
  return (lasted) => !hasSeenWorkers || ledUntil > performance.now() - lasted - LEASE_MEMORY || lasted > SPEAK_ANYWAY;
}

/** Passes on a worker's observations when they change, and then only if they stay so for `settle` milliseconds. */
function steadily(dispatcher: Dispatcher, settle: number) {
  const latest = new Map<string, { isTrouble: boolean; timer: NodeJS.Timeout }>();
  return {
    see(policy: string, seen: Observations): void {
      for (const [kind, condition] of Object.entries(seen)) {
        const key = `${kind}:${policy}`;
        const isTrouble = condition !== null;
        if (latest.get(key)?.isTrouble === isTrouble) continue;
        clearTimeout(latest.get(key)?.timer);
        const cannotPass = isTrouble && (kind === 'held' || kind === 'stuck');
        const timer = setTimeout(() => dispatcher.report([[policy, { [kind]: condition }]]), cannotPass ? 0 : settle);
        latest.set(key, { isTrouble, timer: timer.unref() });
      }
    },
    forget(policy: string, kinds: readonly Kind[]): void {
      for (const kind of kinds) {
        clearTimeout(latest.get(`${kind}:${policy}`)?.timer);
        latest.delete(`${kind}:${policy}`);
      }
    },
    stop(): void {
      for (const { timer } of latest.values()) clearTimeout(timer);
    },
  };
}

/** Sends alerts for the core's events. The returned function stops that, and waits for those on their way. */
export function sendAlerts(core: Core, config: AlertsConfig, settle: number = SETTLE): () => Promise<void> {
  const lateAfter = at(['alerts', 'lateAfter'], () => parseDuration(config.lateAfter ?? '5m'));
  const channels = createChannels(config);
  const off: (() => void)[] = [];
  const dispatcher = new Dispatcher(core, channels, settle, electSpeaker(core, off));
  const worker = steadily(dispatcher, settle);
  const states = new Map<string, PolicyState>();
  let sweeps: Promise<unknown> = Promise.resolve();

  const reportSweep = async (reports: readonly PolicyReport[]): Promise<void> => {
    const observe = async (report: PolicyReport) => [report.policy, await fromSweep(core, report, lateAfter)] as const;
    await dispatcher.report(await pMap(reports, observe, { concurrency: 4 }));
  };

  off.push(
    core.events.on('state', (event) => {
      states.set(event.policy, event.state);
      worker.see(event.policy, fromState(event.state, event));
    }),
    core.events.on('stuck', ({ policy, stuck }) => worker.see(policy, fromStuck(stuck))),
    core.events.on('pulse', ({ policy, lateness }) => {
      if (states.get(policy) === 'active') worker.see(policy, fromLateness(core.policy(policy), lateness, lateAfter));
    }),
    // The next holder may open or close these, so on getting the lease back, what was seen before counts for nothing.
    core.events.on('lease', ({ policy, held }) => held || worker.forget(policy, ['late', 'stuck'])),
    core.events.on('swept', ({ dryRun, policies }) => {
      if (dryRun) return;
      sweeps = sweeps.then(() => reportSweep(policies));
      core.track(sweeps);
    }),
  );
  return async () => {
    for (const stop of off) stop();
    worker.stop();
    await sweeps;
    await dispatcher.stop();
  };
}
