import type { Collection, Document } from 'mongodb';
import type { Connection, Schema } from 'mongoose';
import type { Core } from '../../engine/core.ts';
import { compilePolicies } from '../../policy/compile.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { PolicyConfig } from '../../policy/schema.ts';
import { validateConfig } from '../../policy/validate.ts';
import type { Shelf } from '../../shelf.ts';
import { coreOf } from '../../shelflife.ts';
import { dialect } from '../../stores/mongodb/mongodb-dialect.ts';
import { connectionShelf } from './connection-shelf.ts';
import { guardConnection } from './guarded-connection.ts';
import { type AnyModel, kindOf, policiesOfExpires } from './schema-policies.ts';
import { checkExpires, lengthenIndexes, reportIndexes } from './ttl-index.ts';

const INDEX_OPTIONS_CONFLICT = 85;

const compile = (policies: Record<string, PolicyConfig>): FieldPolicy[] =>
  compilePolicies(validateConfig({ policies }).policies, dialect) as FieldPolicy[];

const connections = new WeakMap<Connection, Map<string, GuardedCollection>>();

/**
 * Mongoose sends every query, save and populate of a model through one object for each collection, which hands them
 * to the driver. Putting the guard there covers them all, with no middleware that an option could skip.
 */
export class GuardedCollection {
  readonly #connection: Connection;
  readonly #name: string;
  /** What each model's schema declares. */
  readonly #declared = new Map<string, { expires: FieldPolicy[]; configs: Record<string, PolicyConfig> }>();
  readonly #policies = new Map<string, PolicyConfig>();
  readonly #intercepted = new WeakSet<object>();
  /** The schema of the model that is no discriminator. */
  #base: Schema | undefined;
  #given: Shelf | undefined;
  #declaredIn: Shelf | undefined;
  #guard: { shelf: Shelf; own: Collection; guarded: Collection } | undefined;

  private constructor({ db, collection }: AnyModel) {
    this.#connection = db;
    this.#name = collection.collectionName;
  }

  /** After `deleteModel`, Mongoose makes a new object for the same collection. */
  #intercept({ collection }: AnyModel): void {
    if (this.#intercepted.has(collection)) return;
    this.#intercepted.add(collection);
    const inner: Document = collection;
    const { _getCollection, createIndex } = inner;
    inner._getCollection = () => this.#guarded(_getCollection.call(collection));
    inner.createIndex = async (key: unknown, options?: Document, ...rest: unknown[]) => {
      const create = async (): Promise<string> => createIndex.call(collection, key, options, ...rest);
      return create().catch(async (error) => {
        if (error?.code !== INDEX_OPTIONS_CONFLICT || options?.expireAfterSeconds === undefined) throw error;
        await lengthenIndexes(
          this.core,
          [...this.#declared.values()].flatMap(({ expires }) => expires),
        );
        return create();
      });
    };
  }

  static find({ db, collection }: AnyModel): GuardedCollection | undefined {
    return connections.get(db)?.get(collection?.collectionName);
  }

  static of(model: AnyModel): GuardedCollection {
    const guarded = GuardedCollection.find(model) ?? new GuardedCollection(model);
    guarded.#intercept(model);
    const all = connections.get(model.db) ?? GuardedCollection.#watch(model.db);
    connections.set(model.db, all.set(guarded.#name, guarded));
    return guarded;
  }

  static #watch(connection: Connection): Map<string, GuardedCollection> {
    const all = new Map<string, GuardedCollection>();
    guardConnection(connection, {
      hasCollection: (name) => [...all.values()].some((one) => one.#covering(name).length > 0),
      hasModel: (model) => Boolean(GuardedCollection.find(model)?.policies.length),
      cores: () => new Set([...all.values()].map(({ core }) => core)),
    });
    return all;
  }

  get shelf(): Shelf {
    const shelf = this.#given ?? connectionShelf(this.#connection);
    if (this.#declaredIn === shelf) return shelf;
    // The other collections' policies are needed too: by a $lookup from this one, and by the worker.
    const configs: Record<string, PolicyConfig> = {};
    for (const other of connections.get(this.#connection)?.values() ?? []) {
      if (other.#given !== this.#given || other.#declaredIn === shelf) continue;
      Object.assign(configs, other.#configs());
      other.#declaredIn = shelf;
    }
    coreOf(shelf).declare(configs);
    return shelf;
  }

  get core(): Core {
    return coreOf(this.shelf);
  }

  get policies(): readonly FieldPolicy[] {
    return this.#covering(this.#name);
  }

  /** A collection's policies on this one's shelf. Before there is a shelf, they are just those that are declared here. */
  #covering(name: string): readonly FieldPolicy[] {
    if (this.#given || this.#connection.db) return this.core.covering(name);
    if (name !== this.#name) return [];
    return compile(this.#configs());
  }

  /** What all the models declare. Of two `expires` on one field the longer counts, as it does for the index. */
  #configs(): Record<string, PolicyConfig> {
    const longest = new Map<string, { config: PolicyConfig; keep: number }>();
    for (const { configs, expires } of this.#declared.values()) {
      for (const [name, config] of Object.entries(configs)) {
        const keep = expires.find((policy) => policy.name === name)?.keep ?? 0;
        if (keep >= (longest.get(name)?.keep ?? 0)) longest.set(name, { config, keep });
      }
    }
    return Object.fromEntries([...longest].map(([name, { config }]) => [name, config]));
  }

  /** Takes in a model of this collection, with what the plugin was given. */
  add(model: AnyModel, shelf?: Shelf, given?: PolicyConfig): void {
    const { suffix, where } = kindOf(model);
    const name = this.#name + suffix;
    if (!suffix) this.#base = model.schema;
    // A discriminator inherits the plugin with its base's policy, which covers it already.
    if (given && given !== this.#policies.get(this.#name)) this.#policies.set(name, given);
    const own = this.#policies.get(name);
    const policy = own && { ...own, collection: this.#name, where: { ...own.where, ...where } };
    const configs = policiesOfExpires(model, suffix ? this.#base : undefined);
    const expires = compile(configs);
    if (policy) {
      const [{ field }] = compile({ [name]: policy }) as [FieldPolicy];
      for (const other of expires) if (other.field === field) delete configs[other.name];
      configs[name] = policy;
    }
    this.#declared.set(model.modelName, { expires, configs });
    this.#given = shelf ?? this.#given;
    this.#declaredIn = undefined;
    // An earlier use of the plugin may have declared an `expires` that `policy` has now replaced.
    const replaced = expires.filter(({ name }) => !(name in configs)).map(({ name }) => name);
    const policies = this.policies.filter(({ name }) => !replaced.includes(name));
    for (const one of expires) checkExpires(model.modelName, one, policies);
  }

  /** Looks at the TTL indexes in the background, as soon as there is a connection. */
  inspect(model: AnyModel): void {
    if (this.#connection.readyState !== model.base.STATES.connected) {
      (model.collection as Document).addQueue(() => this.inspect(model));
    } else if (this.policies.length > 0) {
      this.core.track(reportIndexes(this.core, this.#name));
    }
  }

  #guarded(own: Collection | null): Collection | null {
    if (!own) return null;
    const { shelf } = this;
    if (this.#guard?.own !== own || this.#guard.shelf !== shelf)
      this.#guard = { shelf, own, guarded: shelf.guard(own) };
    return this.#guard.guarded;
  }
}
