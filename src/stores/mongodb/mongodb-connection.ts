import type { Collection, Db, DbOptions, Document, MongoClient, ObjectId } from 'mongodb';
import { ShelflifeError } from '../../policy/error.ts';
import { translate, unreachable } from './mongodb-errors.ts';

/** A document whose `_id` may be of any type. */
export interface AnyDocument extends Document {
  _id: string | number | Date | ObjectId;
}

/** In place of whatever the user's client was given, so that none of it changes what is read or deleted. */
const OWN_OPTIONS = {
  readPreference: 'primary',
  readPreferenceTags: undefined,
  maxStalenessSeconds: undefined,
  readConcern: { level: 'local' },
  writeConcern: { w: 'majority', wtimeoutMS: 10_000 },
  timeoutMS: undefined,
  raw: false,
  promoteValues: true,
  promoteLongs: true,
  promoteBuffers: false,
  useBigInt64: false,
  ignoreUndefined: false,
} as unknown as DbOptions;

/** After this long without an answer, a call asks whether the server is still there, and waits so long to hear. */
const QUIET = 2000;
const PULSE_LIMIT = 6000;

/** What the parts of the MongoDB store share. The client may be of another copy or major version of the driver. */
export class MongodbConnection {
  readonly client: MongoClient;
  /** Undefined if the address names no database. Only `client`, `database` and `hello` work then. */
  readonly databaseName: string | undefined;
  readonly label: string;
  readonly #db: Db;
  #connected = false;
  #pulse: Promise<unknown> | undefined;

  constructor(client: MongoClient, databaseName: string | undefined) {
    const { srvHost, hosts } = client.options;
    this.client = client;
    this.databaseName = databaseName;
    this.label = `${srvHost ? `mongodb+srv://${srvHost}` : `mongodb://${hosts.join(',')}`}/${databaseName ?? ''}`;
    this.#db = this.database(databaseName ?? 'admin');
  }

  /** Any database of the server, with primary reads, majority writes and plain values. */
  database(name: string): Db {
    return this.client.db(name, OWN_OPTIONS);
  }

  /** The store's own database, with the same options. */
  get db(): Db {
    if (this.databaseName !== undefined) return this.#db;
    throw new ShelflifeError('CONFIG', `The address ${this.label} names no database.`, {
      hint: `Put its name after the host, as in ${this.label}app.`,
    });
  }

  /**
   * Runs driver calls, and translates their errors. It waits for as long as the server is alive, as an index may take
   * hours to build, and only seconds once it is not, whatever time limits the client has.
   */
  call<T>(work: () => Promise<T>, collection?: string): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      let settled = false;
      const fail = (error: unknown): void => reject(translate(error, this.label, collection));
      const watch = setTimeout(() => this.#checkPulse().then(() => settled || watch.refresh(), fail), QUIET).unref();
      this.#run(work)
        .then(resolve, fail)
        .finally(() => {
          settled = true;
          clearTimeout(watch);
        });
    });
  }

  /** `call`, on one collection of the store's database. */
  on<T>(name: string, work: (collection: Collection<AnyDocument>) => Promise<T>): Promise<T> {
    return this.call(() => work(this.db.collection<AnyDocument>(name)), name);
  }

  /** The primary's `hello`, which needs no permission. */
  hello(): Promise<Document> {
    return this.call(() => this.#db.command({ hello: 1 }));
  }

  async #run<T>(work: () => Promise<T>): Promise<T> {
    // A client that is left to connect by itself stays closed for good if its first attempt fails.
    if (!this.#connected) await this.client.connect();
    this.#connected = true;
    return work();
  }

  #checkPulse(): Promise<unknown> {
    this.#pulse ??= new Promise((resolve, reject) => {
      const limit = setTimeout(() => reject(unreachable(this.label, 'it does not answer')), PULSE_LIMIT).unref();
      this.#run(() => this.#db.command({ hello: 1 }))
        .then(resolve, reject)
        .finally(() => clearTimeout(limit));
    }).finally(() => {
      this.#pulse = undefined;
    });
    return this.#pulse;
  }
}
