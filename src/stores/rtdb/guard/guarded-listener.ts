import type { DataSnapshot, EventType, Query } from 'firebase-admin/database';
import { ShelflifeError, toShelflifeError } from '../../../policy/error.ts';
import { OWN } from '../rtdb-keys.ts';
import { NEVER } from '../rtdb-window.ts';
import { type Gate, narrowed, peek, type Scope, sightOf } from './coverage.ts';
import { asking, type Question } from './guarded-read.ts';
import { childEvents, type Emit, type Events, partOf, type Touch, valueEvents } from './listener-events.ts';
import { HIDDEN, pageOf, viewOf } from './view.ts';

const CHILD_EVENTS = ['child_removed', 'child_added', 'child_changed', 'child_moved'] as const;

/**
 * One call of `on`. It listens to the query, and to the fields of any record above it, and works out what the caller
 * may see after each change and at each deadline.
 */
export class GuardedListener {
  readonly #scope: Scope;
  readonly #question: Question;
  readonly #type: EventType;
  readonly #emit: Emit;
  readonly #cancel: (error: Error) => void;
  readonly #events: Events;
  #sight: ReturnType<typeof sightOf>;
  #asked: number;
  #snapshot: DataSnapshot | undefined;
  #touched: Map<string, Touch> | undefined;
  #moved = new Set<string>();
  /** A record above it was expired at the last look. */
  #shut = false;
  #waiting = false;
  #stopped = false;
  #alarm: { at: number; stop: () => void } | undefined;
  #detachers: (() => void)[] = [];
  #releases: (() => void)[] = [];

  constructor(scope: Scope, question: Question, type: EventType, emit: Emit, cancel: (error: Error) => void) {
    this.#scope = scope;
    this.#question = question;
    this.#type = type;
    this.#emit = emit;
    this.#cancel = cancel;
    this.#events = type === 'value' ? valueEvents() : childEvents(type);
    this.#asked = question.limit?.count ?? 0;
    this.#sight = sightOf(scope.core, asking(question));
  }

  start(): void {
    const { core } = this.#scope;
    this.#releases = [
      core.onUpdate(() => this.#attach()),
      core.onClose(() => this.#fail(new ShelflifeError('CLOSED', 'The shelf is closed, so this listener has ended.'))),
    ];
    this.#attach();
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm?.stop();
    for (const release of [...this.#detachers.splice(0), ...this.#releases.splice(0)]) release();
  }

  #fail(error: Error): void {
    if (this.#stopped) return;
    this.stop();
    this.#cancel(error);
  }

  #attach(): void {
    for (const detach of this.#detachers.splice(0)) detach();
    const query = asking(this.#question, this.#asked);
    try {
      this.#sight = sightOf(this.#scope.core, query);
    } catch (error) {
      this.#fail(toShelflifeError(error));
      return;
    }
    const sight = this.#sight;
    [this.#snapshot, this.#touched] = [undefined, undefined];
    // With data in its cache the SDK calls back at once, and the call may stop this listener or attach it anew.
    const isCurrent = (): boolean => !this.#stopped && this.#sight === sight;
    const on = (target: Query, type: EventType, heard: (snapshot: DataSnapshot, previous?: Touch) => void): void => {
      if (!isCurrent()) return;
      const callback: typeof heard = (snapshot, previous) => void (isCurrent() && heard(snapshot, previous));
      this.#detachers.push(() => target.off(type, callback));
      target.on(type, callback, (error: Error) => isCurrent() && this.#fail(error));
    };

    for (const gate of sight.gates) {
      for (const field of gate.fields) {
        on(gate.record.child(field), 'value', (snapshot) => {
          gate.values.set(field, snapshot.val());
          this.#touched = undefined;
          this.#look();
        });
      }
    }
    for (const type of this.#type === 'value' ? [] : CHILD_EVENTS) {
      on(query, type, ({ key }, previous) => {
        this.#touched?.set(key as string, type === 'child_removed' ? undefined : previous);
        if (type === 'child_moved') this.#moved.add(key as string);
      });
    }
    // The SDK raises `value` after the child events of the same change.
    on(query, 'value', (snapshot) => {
      this.#snapshot = snapshot;
      this.#look();
    });
  }

  /** Holds events back until `ready`, and then looks at everything. */
  #wait(ready: Promise<unknown>): void {
    this.#waiting = true;
    const resume = (): void => {
      [this.#waiting, this.#touched] = [false, undefined];
      this.#look();
    };
    // As in the SDK, a listener outlasts a database that is away.
    ready.then(resume, (error) => (error?.transient ? setTimeout(resume, 1000).unref() : this.#fail(error)));
  }

  #look(): void {
    const { gates, covers } = this.#sight;
    const snapshot = this.#snapshot;
    if (this.#stopped || this.#waiting || !snapshot || gates.some(({ fields, values }) => values.size < fields.length))
      return;
    const now = covers.length + gates.length > 0 ? this.#scope.core.clock.now() : 0;
    if (typeof now !== 'number') {
      this.#wait(now);
      return;
    }
    const gateDeadline = Math.min(...gates.map(({ deadline }) => deadline));
    const wasShut = this.#shut;
    this.#shut = gateDeadline <= now;
    if (wasShut && !this.#shut && gates.length > 0) {
      // When the expired record is removed, word of its field can come before word of this part. A round trip lets both in.
      this.#wait(peek((gates[0] as Gate).record.child(OWN)).catch(() => undefined));
    } else {
      this.#report(snapshot, now, this.#shut ? NEVER : gateDeadline);
    }
  }

  #report(snapshot: DataSnapshot, now: number, gateDeadline: number): void {
    const { path, covers } = this.#sight;
    const { limit } = this.#question;
    // Children can be judged one by one unless they share a fate: that of a page, or of a record that holds them.
    const together = this.#shut || limit !== undefined || covers.some(({ depth }) => depth === path.length);
    let whole = this.#shut ? HIDDEN : together ? viewOf(snapshot, path, covers, now) : undefined;
    if (whole && limit && !this.#shut) {
      let page: ReturnType<typeof pageOf>;
      try {
        page = pageOf(snapshot, whole, limit, this.#asked);
      } catch (error) {
        this.#fail(toShelflifeError(error));
        return;
      }
      if (typeof page === 'number') {
        this.#asked = page;
        this.#attach();
        return;
      }
      whole = page;
    }
    const { events, until } = this.#events({
      snapshot,
      now,
      touched: together ? undefined : this.#touched,
      moved: this.#moved,
      whole: () => whole ?? viewOf(snapshot, path, covers, now),
      child: (key) =>
        whole ? partOf(whole, key) : viewOf(snapshot.child(key), [...path, key], narrowed(covers, [...path, key]), now),
    });
    [this.#touched, this.#moved] = [new Map(), new Set()];
    this.#wakeAt(Math.min(until, gateDeadline));
    for (const event of events) if (!this.#stopped) this.#emit(...event);
  }

  #wakeAt(at: number): void {
    if (at === this.#alarm?.at) return;
    this.#alarm?.stop();
    const due = (): void => {
      this.#alarm = undefined;
      this.#look();
    };
    this.#alarm = at === NEVER ? undefined : { at, stop: this.#scope.core.clock.at(at, due) };
  }
}
