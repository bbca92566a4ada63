import type { Store } from '../engine/store.ts';
import type { FieldPolicy, Policy } from '../policy/policy.ts';
import type { Condition } from '../policy/where.ts';
import type { Finding } from './finding.ts';
import type { FileEdit } from './project-file.ts';

/**
 * What a store provides for `doctor`, `explain`, `init`, `plan` and `apply`: facts, and the means to make a change.
 * Judging is written once, in this folder. Only `rewrite` and `NativeEditor` write. All reads but `misfits` are bounded.
 */
export interface Inspector {
  /** The user's collections, as a policy would name them. */
  collections(limit: number): Promise<string[]>;
  /** A store that cannot afford whole records gives `fields`, and those that are named like times. */
  sample(collection: string, fields?: readonly string[]): Promise<Sample>;
  /** A few records from the ends of the index on the policy's field, where overdue and wild values gather. */
  extremes(policy: FieldPolicy): Promise<StoredRecord[]>;
  /** One record. An id that is text may stand for an id of another kind, as it does on a command line. */
  find(policy: FieldPolicy, id: unknown): Promise<StoredRecord | undefined>;
  /** Whether the store takes a record to match `where`. Without it, `matchesWhere` decides. */
  matches?(policy: FieldPolicy, record: StoredRecord): Promise<boolean>;
  /** Whether a cascade can look records up by the field without reading them all. */
  isIndexed?(collection: string, field: string): Promise<boolean>;

  /** Page by page and with at least `fields`, every record whose time may be of another format than the policy's. */
  misfits(policy: FieldPolicy, fields: readonly string[]): AsyncIterable<readonly StoredRecord[]>;
  /** Sets the policy's field in each record in which it is still what was read, and says in how many. */
  rewrite(policy: FieldPolicy, rewrites: readonly Rewrite[]): Promise<number>;

  readonly native?: NativeTtls;
  /** On a store whose indexes are deployed from files of the project: the edits that those files need. */
  files?(request: FileRequest): Promise<FileEdit[]>;
  /** The checks that mean something on this store only. */
  checks?(subject: {
    collections: readonly string[];
    policies: readonly Policy[];
    ttls: readonly NativeTtl[];
    baseDir: string;
  }): Promise<readonly Finding[]>;
  /** If the address named a server and no database: those that the user can read. */
  databases?(): Promise<{ name: string; store: Store }[] | undefined>;
}

export interface StoredRecord {
  readonly id: string;
  /** With the store's own dates as `Date`s. */
  readonly data: Readonly<Record<string, unknown>>;
  /** When it was made, if its id or the database says so. */
  readonly born?: number | undefined;
  /** Whatever the store needs to find it again, unchanged. */
  readonly handle?: unknown;
}

export interface Sample {
  readonly records: readonly StoredRecord[];
  /** About how many records the collection has, if that is cheap to know. */
  readonly total: number | undefined;
}

export interface Rewrite {
  readonly record: StoredRecord;
  readonly value: Date | number | string;
}

/** A rule by which the database itself deletes. */
export interface NativeTtl {
  readonly collection: string;
  /** Unique within the collection. */
  readonly name: string;
  /** For messages: "the TTL index expireAt_1". */
  readonly title: string;
  readonly field: string;
  readonly keep: number;
  readonly where: readonly Condition[];
  /** Its filter says more than `where` can. */
  readonly opaque?: boolean;
  readonly state?: 'hidden' | 'starting' | 'broken' | undefined;
  /** It removes records in buckets, so that single ones are late by design. */
  readonly coarse?: boolean;
  /** How to remove it by hand. */
  readonly removal: string;
}

export interface NativeTtls {
  /** How long after its deadline a record may still be there when all is well. */
  readonly patience: number;
  /** The live rules that delete from a collection. */
  list(collection: string): Promise<NativeTtl[]>;
  /** Those of the whole database, where that takes one request. */
  all?(): Promise<NativeTtl[]>;
  /** Why the store's TTL cannot mean what the policy does. */
  refuse(policy: FieldPolicy): Promise<string | undefined>;
  /** The rule that stands for a policy once it is installed. */
  describe(policy: FieldPolicy): Promise<NativeTtl>;
  /** Absent where rules are deployed from `files`. */
  readonly editor?: NativeEditor;
}

export interface NativeEditor {
  /** Whether installing the rule, or removing it, means building an index. */
  builds(action: 'install' | 'remove', ttl: NativeTtl): Promise<boolean>;
  install(ttl: NativeTtl): Promise<void>;
  retime(ttl: NativeTtl, keep: number): Promise<void>;
  /** At once, and with no index built, stops it from deleting. */
  disarm(ttl: NativeTtl): Promise<void>;
  /** An index that served queries goes on serving them. */
  remove(ttl: NativeTtl): Promise<void>;
}

export interface FileRequest {
  readonly baseDir: string;
  /** The policies whose indexes the files must declare. */
  readonly policies: readonly FieldPolicy[];
  /** The rules that they must turn on, and off. */
  readonly on: readonly NativeTtl[];
  readonly off: readonly Pick<NativeTtl, 'collection' | 'field'>[];
  /** Live rules that a deploy must not remove by mistake. */
  readonly live: readonly NativeTtl[];
}
