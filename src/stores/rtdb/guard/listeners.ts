import type { DataSnapshot, EventType, Query } from 'firebase-admin/database';
import { ShelflifeError } from '../../../policy/error.ts';
import type { Scope } from './coverage.ts';
import { GuardedListener } from './guarded-listener.ts';
import { asking, type Question, read } from './guarded-read.ts';
import { guardSnapshot } from './guarded-snapshot.ts';

export type Callback = (snapshot: DataSnapshot, previous?: string | null) => unknown;
type Cancel = (error: Error) => unknown;
/** The SDK takes a cancel callback, a context, or both. */
export type Rest = [cancelOrContext?: Cancel | object | null, context?: object | null];

interface Registration {
  readonly query: Query;
  readonly type: EventType;
  readonly callback: Callback;
  readonly context: unknown;
  readonly listener: GuardedListener;
}

const TYPES = ['value', 'child_added', 'child_removed', 'child_changed', 'child_moved'];

function split([first, second]: Rest): { cancel: Cancel | undefined; context: unknown } {
  return typeof first === 'function'
    ? { cancel: first as Cancel, context: second }
    : { cancel: undefined, context: first ?? second };
}

/** `on`, `once` and `off` for all the guarded handles on one instance, as any of them may end another's listener. */
export class Listeners {
  readonly #byPlace = new Map<string, Set<Registration>>();

  on(scope: Scope, question: Question, type: EventType, callback: Callback, ...rest: Rest): Callback {
    if (!TYPES.includes(type) || typeof callback !== 'function') {
      throw new ShelflifeError('USAGE', 'A listener needs an event type and a function.', {
        hint: `The types are ${TYPES.join(', ')}.`,
      });
    }
    const { cancel, context } = split(rest);
    const query = asking(question);
    const listener = new GuardedListener(
      scope,
      question,
      type,
      (snapshot, mask, previous) => callback.call(context, guardSnapshot(scope, snapshot, mask), previous),
      (error) => {
        this.#remove(registration);
        if (cancel) cancel.call(context, error);
        // The SDK's own failures are silent without a callback. One of the guard's would look like an empty database.
        else if (error instanceof ShelflifeError && error.code !== 'CLOSED')
          scope.core.events.emit('failure', { policy: undefined, error, retrying: false });
      },
    );
    const registration = { query, type, callback, context, listener };
    this.#byPlace.set(query.toString(), (this.#byPlace.get(query.toString()) ?? new Set()).add(registration));
    listener.start();
    return callback;
  }

  once(scope: Scope, question: Question, type: EventType, callback?: Callback, ...rest: Rest): Promise<DataSnapshot> {
    const { cancel, context } = split(rest);
    const first = new Promise<Parameters<Callback>>((resolve, reject) => {
      if (type === 'value')
        return void read(scope, question, (query) => query.once('value')).then((one) => resolve([one, null]), reject);
      const heard: Callback = (...event) => {
        this.off(asking(question), type, heard);
        resolve(event);
      };
      this.on(scope, question, type, heard, reject);
    });
    const snapshot = first.then(([one]) => one);
    first.then(
      (event) => callback?.apply(context, event),
      (error) => cancel?.call(context, error),
    );
    if (cancel) snapshot.catch(() => undefined);
    return snapshot;
  }

  /** As in the SDK, a plain reference ends the listeners of every query on its place. */
  off(query: Query, type?: EventType, callback?: Callback, context?: unknown): void {
    const isPlain = query.isEqual(query.ref);
    for (const one of this.#byPlace.get(query.toString()) ?? []) {
      const isCallback = !callback || (one.callback === callback && (one.context ?? null) === (context ?? null));
      if (!isCallback || (type && one.type !== type) || !(isPlain || one.query.isEqual(query))) continue;
      this.#remove(one);
      if (callback) return;
    }
  }

  #remove(registration: Registration): void {
    registration.listener.stop();
    const place = registration.query.toString();
    this.#byPlace.get(place)?.delete(registration);
    if (this.#byPlace.get(place)?.size === 0) this.#byPlace.delete(place);
  }
}
