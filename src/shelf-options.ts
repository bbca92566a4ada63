import type { Clock } from './engine/clock.ts';
import type { EventMap } from './engine/events.ts';
import { CALLBACK, FLAG, type Kind, READ_LATER, SIGNAL, TEXT } from './policy/options.ts';

const isApprove = (value: unknown): boolean =>
  typeof value === 'boolean' || (Array.isArray(value) && value.every((one) => typeof one === 'string'));

const approve: Kind = [isApprove, "true, or a list of fingerprints such as ['9c1e07b2a4f3']"];
const approveOrAsk: Kind = [(value) => isApprove(value) || typeof value === 'function', `a function, ${approve[1]}`];
const clock: Kind = [(value) => typeof (value as Clock | null)?.now === 'function', 'a clock from shelflife/testing'];

const EVENTS = Object.keys({
  removed: true,
  progress: true,
  state: true,
  lease: true,
  pulse: true,
  behind: true,
  stuck: true,
  failure: true,
  retried: true,
  swept: true,
} satisfies Record<keyof EventMap, true>);

export const EVENT: Kind = [(value) => EVENTS.includes(value as string), `one of ${EVENTS.join(', ')}`];

export const TIMES: Kind = [
  (value) => Array.isArray(value) && value.every((one) => Number.isFinite(one instanceof Date ? one.getTime() : one)),
  'a list of Dates',
];

/** What each call takes. The type checker makes sure that no option is left out. */
export const OPTIONS = {
  shelflife: { baseDir: TEXT, clock },
  sweep: { approve, dryRun: FLAG, budget: READ_LATER, signal: SIGNAL },
  start: { approve },
  update: { approve, replace: FLAG },
  on: { passive: FLAG },
  restore: {
    id: READ_LATER,
    from: READ_LATER,
    to: READ_LATER,
    into: TEXT,
    ttl: READ_LATER,
    dryRun: FLAG,
    signal: SIGNAL,
    onProgress: CALLBACK,
  },
  doctor: { policiesOnly: FLAG },
  plan: { fix: FLAG },
  apply: { fix: FLAG, approve: approveOrAsk, onProgress: CALLBACK },
};
