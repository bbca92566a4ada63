import type { Database, DataSnapshot, EventType, OnDisconnect, Query, Reference } from 'firebase-admin/database';
import { facade } from '../../../engine/facade.ts';
import type { Scope } from './coverage.ts';
import { asking, type Question, read } from './guarded-read.ts';
import { type Outcome, transaction } from './guarded-transaction.ts';
import type { Callback, Rest } from './listeners.ts';
import { onDisconnect, type Priority, push, set, update } from './reference-writes.ts';
import type { Limit } from './view.ts';

type Done = (error: Error | null) => unknown;

const HARMLESS_ON_QUERY = new Set(['isEqual', 'toString', 'toJSON', 'getKey']);

function told<T>(work: Promise<T>, done: Done | undefined): Promise<T> {
  if (done) work.then(() => done(null), done);
  return work;
}

export const guardQuery = (scope: Scope, question: Question): Query =>
  facade(asking(question), new GuardedQuery(scope, question), HARMLESS_ON_QUERY);

export const guardReference = (scope: Scope, reference: Reference, more?: object): Reference =>
  facade(reference, Object.assign(new GuardedReference(scope, reference), more), HARMLESS_ON_QUERY);

/** What a guarded query has in place of the SDK's members. */
class GuardedQuery {
  readonly #scope: Scope;
  readonly #question: Question;

  constructor(scope: Scope, question: Question) {
    this.#scope = scope;
    this.#question = question;
  }

  static {
    const orders = ['orderByChild', 'orderByKey', 'orderByPriority', 'orderByValue'] as const;
    for (const name of [...orders, 'startAt', 'startAfter', 'endAt', 'endBefore', 'equalTo'] as const) {
      Reflect.set(GuardedQuery.prototype, name, function narrow(this: GuardedQuery, ...args: unknown[]): Query {
        const { unlimited, limit } = this.#question;
        return guardQuery(this.#scope, { unlimited: Reflect.apply(unlimited[name], unlimited, args), limit });
      });
    }
  }

  get database(): Database {
    return this.#scope.database;
  }

  get ref(): Reference {
    return this.#scope.guard(this.#question.unlimited.ref);
  }

  limitToFirst(count: number): Query {
    return this.#limited({ from: 'limitToFirst', count });
  }

  limitToLast(count: number): Query {
    return this.#limited({ from: 'limitToLast', count });
  }

  get(): Promise<DataSnapshot> {
    return read(this.#scope, this.#question, (query) => query.get());
  }

  once(type: EventType, callback?: Callback, ...rest: Rest): Promise<DataSnapshot> {
    return this.#scope.listeners.once(this.#scope, this.#question, type, callback, ...rest);
  }

  on(type: EventType, callback: Callback, ...rest: Rest): Callback {
    return this.#scope.listeners.on(this.#scope, this.#question, type, callback, ...rest);
  }

  off(type?: EventType, callback?: Callback, context?: unknown): void {
    this.#scope.listeners.off(asking(this.#question), type, callback, context);
  }

  #limited(limit: Limit): Query {
    // The SDK refuses a bad or a second limit in its own words.
    asking(this.#question)[limit.from](limit.count);
    return guardQuery(this.#scope, { ...this.#question, limit });
  }
}

/** What a guarded reference has beyond that. */
class GuardedReference extends GuardedQuery {
  readonly #scope: Scope;
  readonly #reference: Reference;

  constructor(scope: Scope, reference: Reference) {
    super(scope, { unlimited: reference });
    this.#scope = scope;
    this.#reference = reference;
  }

  get parent(): Reference | null {
    return this.getParent();
  }

  get root(): Reference {
    return this.getRoot();
  }

  getParent(): Reference | null {
    const { parent } = this.#reference;
    return parent && this.#scope.guard(parent);
  }

  getRoot(): Reference {
    return this.#scope.guard(this.#reference.root);
  }

  child(path: string): Reference {
    return this.#scope.guard(this.#reference.child(path));
  }

  set(value: unknown, done?: Done): Promise<void> {
    return told(set(this.#scope, this.#reference, value), done);
  }

  setWithPriority(value: unknown, priority: Priority, done?: Done): Promise<void> {
    return told(set(this.#scope, this.#reference, value, { priority }), done);
  }

  setPriority(priority: Priority, done?: Done): Promise<void> {
    const send = (): Promise<void> => this.#reference.setPriority(priority, () => undefined);
    return told(
      this.#scope.writes.add([], async () => send),
      done,
    );
  }

  remove(done?: Done): Promise<void> {
    return this.set(null, done);
  }

  update(values: unknown, done?: Done): Promise<void> {
    return told(update(this.#scope, this.#reference, values), done);
  }

  push(value?: unknown, done?: Done): Reference {
    const { child, written } = push(this.#scope, this.#reference, value);
    const guarded = told(
      written.then(() => this.#scope.guard(child)),
      done,
    );
    // biome-ignore lint/suspicious/noThenProperty: what the SDK's push() returns is a reference and a promise.
    return guardReference(this.#scope, child, { then: guarded.then.bind(guarded), catch: guarded.catch.bind(guarded) });
  }

  transaction(
    change: (current: unknown) => unknown,
    done?: (error: Error | null, committed: boolean, snapshot: DataSnapshot | null) => unknown,
    applyLocally?: boolean,
  ): Promise<Outcome> {
    const outcome = transaction(this.#scope, this.#reference, change, applyLocally);
    if (done) {
      outcome.then(
        ({ committed, snapshot }) => done(null, committed, snapshot),
        (error) => done(error, false, null),
      );
    }
    return outcome;
  }

  onDisconnect(): OnDisconnect {
    return onDisconnect(this.#scope, this.#reference);
  }
}
