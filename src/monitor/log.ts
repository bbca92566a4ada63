import { type Logger, pino } from 'pino';
import pretty from 'pino-pretty';
import type { EventMap } from '../engine/events.ts';
import type { PolicyState } from '../engine/report.ts';
import { counted } from '../engine/wording.ts';
import { formatDuration, MINUTE, SECOND } from '../policy/duration.ts';
import type { Monitored } from './monitored.ts';
import { oneLine } from './one-line.ts';

/** What `logEvents` needs of a logger. Any pino logger fits. */
export type EventLogger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

const SUM_EVERY = 5 * SECOND;
/** A failure that repeats is logged again after this long. */
const REPEAT_AFTER = MINUTE;

const STATES: Record<PolicyState, [level: keyof EventLogger, words: string]> = {
  active: ['info', 'Active.'],
  paused: ['info', 'Paused.'],
  waiting: ['info', 'Waiting for its window.'],
  held: ['warn', 'Held.'],
  blocked: ['warn', 'Blocked: its outbox is full.'],
  failed: ['error', 'Failed.'],
};

/**
 * Logs to stdout: JSON lines or, on a terminal, lines for people. With `json` they are JSON lines on stderr, which
 * leaves stdout to a command's one JSON value.
 */
export function createLogger({ json = false }: { json?: boolean } = {}): Logger {
  const options = { timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level: string) => ({ level }) } };
  if (json || !process.stdout.isTTY) return pino(options, pino.destination({ dest: json ? 2 : 1, sync: true }));
  const readable = pretty({
    sync: true,
    colorize: process.stdout.hasColors(),
    translateTime: 'SYS:HH:MM:ss o',
    ignore: 'pid,hostname',
    hideObject: true,
    messageFormat: ({ policy, msg, hint }) => oneLine([policy && `${policy}:`, msg, hint].filter(Boolean).join(' ')),
  });
  return pino(options, readable);
}

/** Sums up each policy's removals, since a busy worker takes forty steps a second. */
function logRemovals(shelf: Pick<Monitored, 'on'>, logger: EventLogger): { flush(): void; off: (() => void)[] } {
  const sums = new Map<string, { removed: number; partitions: number; worstLatenessMs: number; left?: number }>();
  let timer: NodeJS.Timeout | undefined;

  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    for (const [policy, sum] of sums) {
      const dropped = sum.partitions > 0 ? ` in ${counted(sum.partitions, 'partition')}` : '';
      const late = `at most ${formatDuration(sum.worstLatenessMs, 2)} late`;
      const left = sum.left ? ` About ${counted(sum.left)} to go.` : '';
      logger.info({ event: 'removed', policy, ...sum }, `Removed ${counted(sum.removed)}${dropped}, ${late}.${left}`);
    }
    sums.clear();
  };
  const add = ({ policy, count, lateness, partitions = [] }: EventMap['removed']): void => {
    const sum = sums.get(policy) ?? { removed: 0, partitions: 0, worstLatenessMs: 0 };
    sum.removed += count;
    sum.partitions += partitions.length;
    sum.worstLatenessMs = lateness.reduce((worst, one) => Math.max(worst, one), sum.worstLatenessMs);
    sum.left &&= Math.max(0, sum.left - count);
    sums.set(policy, sum);
    timer ??= setTimeout(flush, SUM_EVERY).unref();
  };
  const estimate = ({ policy, left }: EventMap['progress']): void => {
    const sum = sums.get(policy);
    if (sum) sum.left = left;
  };
  return { flush, off: [shelf.on('removed', add), shelf.on('progress', estimate)] };
}

/**
 * Logs what a shelf does, without the contents or ids of records. The returned function logs the removals that are
 * not yet summed up, and stops.
 */
export function logEvents(shelf: Pick<Monitored, 'on'>, logger: EventLogger): () => void {
  const removals = logRemovals(shelf, logger);
  const lastFailures = new Map<string | undefined, { message: string; at: number }>();
  const isNews = (policy: string | undefined, message: string): boolean => {
    const last = lastFailures.get(policy);
    if (last?.message === message && performance.now() - last.at < REPEAT_AFTER) return false;
    lastFailures.set(policy, { message, at: performance.now() });
    return true;
  };

  const off = [
    ...removals.off,
    shelf.on('state', ({ policy, state, hold, error }) => {
      const [level, words] = STATES[state];
      const cause = hold ?? error;
      if (!error) lastFailures.delete(policy);
      logger[error ? 'error' : level](
        { event: 'state', policy, state, code: error?.code, hint: cause?.hint },
        cause ? `${words} ${cause.message}` : words,
      );
    }),
    shelf.on('lease', ({ policy, held }) => {
      logger.info({ event: 'lease', policy, held }, held ? 'Took the lease.' : 'Gave up the lease.');
    }),
    shelf.on('behind', ({ policy, behind, lateness, hint }) => {
      const fields = { event: 'behind', policy, behind, latenessMs: lateness };
      if (behind) logger.warn({ ...fields, hint }, `Behind by ${formatDuration(lateness, 2)}.`);
      else logger.info(fields, 'Caught up.');
    }),
    shelf.on('stuck', ({ policy, stuck }) => {
      if (stuck.length === 0) logger.debug({ event: 'stuck', policy, count: 0 }, 'Every record can expire.');
      for (const { reason, count, attention, message, hint } of stuck) {
        logger[attention ? 'warn' : 'info']({ event: 'stuck', policy, reason, count, hint }, message);
      }
    }),
    // The error's cause stays out: a driver's own error may quote the record or the address.
    shelf.on('failure', ({ policy, error: { code, message, hint }, retrying }) => {
      const level = !isNews(policy, message) ? 'debug' : retrying ? 'warn' : 'error';
      logger[level]({ event: 'failure', policy, code, retrying, hint }, message);
    }),
    shelf.on('swept', ({ ok, dryRun, removed, took }) => {
      removals.flush();
      logger[ok ? 'info' : 'warn'](
        { event: 'swept', ok, dryRun, removed, tookMs: took },
        `The sweep removed ${counted(removed)} in ${formatDuration(took, 2)}.`,
      );
    }),
  ];
  return () => {
    for (const stop of off) stop();
    removals.flush();
  };
}
