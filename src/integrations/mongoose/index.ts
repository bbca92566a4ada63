import type { Document } from 'mongodb';
import type { Document as MongooseDocument, Schema } from 'mongoose';
import { ShelflifeError } from '../../policy/error.ts';
import type { PolicyConfig } from '../../policy/schema.ts';
import type { Shelf } from '../../shelf.ts';
import { coreOf } from '../../shelflife.ts';
import { refusal } from '../../stores/mongodb/guard/refusal.ts';
import { Stamper } from '../../stores/mongodb/guard/stamping.ts';
import { GuardedCollection } from './guarded-collection.ts';
import type { AnyModel } from './schema-policies.ts';

export interface ExpiryOptions {
  /** A policy for the model's collection, named after it. It can say what `expires` cannot. */
  policy?: Omit<PolicyConfig, 'collection' | 'partitions' | 'indexes'> | undefined;
  /** Your own shelf, whose policies, clock and worker the model then shares. By default each connection has one. */
  shelf?: Pick<Shelf, 'store'> | undefined;
}

/** Stamps a new document before it is validated, so that the field may be `required` and is there to be read. */
async function stamp(this: MongooseDocument): Promise<void> {
  const model = this.constructor as unknown as AnyModel;
  const guarded = this.isNew && GuardedCollection.find(model);
  if (!guarded) return;
  const { policies } = guarded;
  const due = policies.filter(
    ({ stamp, mode, ttl, field }) =>
      stamp && (mode === 'since' || ttl) && this.get(field, null, { getters: false }) === undefined,
  );
  if (due.length === 0) return;
  const { STATES } = model.base;
  if (model.db.readyState === STATES.connecting) await model.db.asPromise().catch(() => undefined);
  if (model.db.readyState !== STATES.connected) {
    // Validating needs no database. The guard stamps the record as it is written.
    for (const { field } of due) this.$ignore(field);
    return;
  }
  const stamper = new Stamper(policies, await guarded.core.clock.now());
  const record = this.toObject({ depopulate: true, getters: false, virtuals: false, transform: false });
  // A field that a strict schema lacks is left to the guard. With `strict: 'throw'`, setting it would fail the save.
  const strict = Boolean(this.schema.get('strict'));
  for (const [{ name }, time] of stamper.stamps(record)) this.set(name, time, { strict });
}

/**
 * A schema plugin that makes expired documents absent from every query, `populate` and `lean` included.
 * The schema's `expires`, `index: { expires }` and `expireAfterSeconds` are its policies.
 *
 * @example
 * mongoose.plugin(expiry);
 * codeSchema.plugin(expiry, { policy: { expireAt: 'expiresAt', ttl: '5m' } });
 */
export function expiry(schema: Schema, options?: ExpiryOptions): void {
  const { policy, shelf, ...others } = options ?? {};
  const unknown = Object.keys(others).find((key) => key !== 'tags' && key !== 'deduplicate');
  if (unknown) {
    const hint = 'Its options are `policy` and `shelf`, as in { policy: { expireAt: "expiresAt" } }.';
    throw new ShelflifeError('USAGE', `The plugin has no option "${unknown}".`, { hint });
  }
  if (shelf) coreOf(shelf as Shelf);
  const attached = new WeakMap<AnyModel, unknown>();

  function attach(model: AnyModel): void {
    if (attached.get(model) === model.db) return;
    const guarded = GuardedCollection.of(model);
    guarded.add(model, shelf as Shelf | undefined, policy);
    attached.set(model, model.db);
    const inspect = (): void => guarded.inspect(model);
    // `$init` is Mongoose's building of the indexes, which starts right after this.
    queueMicrotask(() => void Promise.resolve((model as Document).$init).then(inspect, inspect));
  }

  // Mongoose calls `init` on each model that it makes. A static, unlike a listener, also reaches the schema's
  // discriminators and the copies that Mongoose makes of it; the listener still works if the static is replaced.
  const { init, useConnection, watch } = schema.statics as Document;
  schema.on('init', attach);
  schema.static({
    init(this: AnyModel) {
      attach(this);
      return (init ?? this.base.Model.init).call(this);
    },
    useConnection(this: AnyModel, connection: unknown) {
      (useConnection ?? this.base.Model.useConnection).call(this, connection);
      attach(this);
      return this;
    },
    // Mongoose may open the stream later, where the guard's refusal would be a rejection that nobody can handle.
    watch(this: AnyModel, ...args: unknown[]) {
      if (GuardedCollection.find(this)?.policies.length) throw refusal('watch()');
      return (watch ?? this.base.Model.watch).apply(this, args);
    },
  });
  schema.pre('validate', stamp);
}

/**
 * The shelf that holds a model's policies, and those of the other models on its connection. Mongoose must have connected.
 *
 * @example await shelfOf(Session).start();
 */
export function shelfOf(model: { modelName: string }): Shelf {
  const guarded = model && GuardedCollection.find(model as AnyModel);
  if (guarded) return guarded.shelf;
  throw new ShelflifeError('USAGE', 'shelfOf() takes a model whose schema has the plugin.', {
    hint: 'Call schema.plugin(expiry) before mongoose.model().',
  });
}
