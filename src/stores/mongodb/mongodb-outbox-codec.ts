import { createRequire } from 'node:module';
import type { Db, Document } from 'mongodb';
import type { Codec, Ref, Version } from '../../engine/outbox/outbox-store.ts';
import { loadPackage } from '../load-package.ts';
import { idText } from './mongodb-scanner.ts';

type Driver = typeof import('mongodb');
type Bson = Driver['BSON'];

const EXACT = { promoteValues: false, bsonRegExp: true, validation: { utf8: false } } as const;
const CANONICAL = { relaxed: false } as const;
const TYPES = { document: 3, array: 4, date: 9 };
/** Keys that Extended JSON, or the library, gives a meaning of its own. */
const SPECIAL_KEY = /^(\$|_bsontype$|__proto__$)/;

/** A driver refuses values that another major version made, so they come from the copy that made this client. */
export function bsonOf(db: Db): Bson {
  const modules = Object.values(createRequire(import.meta.url).cache);
  const own = modules.find((module) => {
    const exported = /mongodb[\\/]lib[\\/]index\.js$/.test(module?.id ?? '') && (module?.exports as Driver);
    return exported && db instanceof exported.Db;
  });
  return ((own?.exports as Driver | undefined) ?? loadPackage<Driver>('mongodb')).BSON;
}

/** A document as it was read. */
export interface Read {
  readonly version: Version;
  readonly document: Document;
  /** `document` gives the stored bytes again. */
  readonly faithful: boolean;
}

/** Canonical Extended JSON, and the BSON too for a document that JavaScript or that JSON would change. */
export class MongodbCodec implements Codec {
  readonly bson: Bson;

  constructor(db: Db) {
    this.bson = bsonOf(db);
  }

  refOf(collection: string, id: unknown): Ref {
    return { collection, id: idText(id), key: this.#json(id, { unusual: false }) };
  }

  idOf({ key }: Ref): unknown {
    return this.bson.EJSON.parse(key, CANONICAL);
  }

  read(collection: string, bytes: Buffer, mark?: string): Read {
    const document = this.bson.deserialize(bytes, EXACT);
    const gives = (make: () => Document): boolean => {
      try {
        return bytes.equals(this.#serialize(make()));
      } catch {
        return false;
      }
    };
    const seen = { unusual: false };
    const data = this.#json(document, seen);
    const faithful = gives(() => document);
    const exact = faithful && (!seen.unusual || gives(() => this.bson.EJSON.parse(data, CANONICAL)));
    const raw = exact ? undefined : bytes.toString('base64');
    return { document, faithful, version: { ...this.refOf(collection, document._id), data, raw, mark } };
  }

  /** The document in a form that the driver writes back as it was. */
  writable({ data, raw }: Version): Document {
    return raw === undefined ? this.bson.EJSON.parse(data, CANONICAL) : this.#inOrder(Buffer.from(raw, 'base64'));
  }

  decode(version: Version): unknown {
    return this.bson.deserialize(this.#bytes(version), { validation: EXACT.validation });
  }

  plain({ data }: Version): string {
    return data
      .replace(
        /\{"\$date":\{"\$numberLong":"(-?\d{1,15})"\}\}/g,
        (_, ms) => `{"$date":"${new Date(+ms).toISOString()}"}`,
      )
      .replace(/\{"\$number(?:Int|Long)":"(0|-?[1-9]\d{0,14})"\}/g, '$1')
      .replace(/\{"\$numberDouble":"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?)"\}/g, '$1');
  }

  withTime(version: Version, field: string, time: Date | number | string): Version {
    const set = (holder: unknown, [key, ...rest]: readonly string[]): unknown => {
      if (key === undefined) return time;
      if (holder instanceof Map)
        return holder.has(key) || !rest[0] ? holder.set(key, set(holder.get(key), rest)) : holder;
      if (!Array.isArray(holder)) return holder;
      const numbered = /^\d+$/.test(key);
      return holder.map((one, at) => (numbered ? (at === +key ? set(one, rest) : one) : set(one, [key, ...rest])));
    };
    const bytes = this.#bytes(version);
    const changed = set(this.#inOrder(bytes), field.split('.')) as Document;
    return this.read(version.collection, this.#serialize(changed)).version;
  }

  #bytes({ data, raw }: Version): Buffer {
    return raw ? Buffer.from(raw, 'base64') : this.#serialize(this.bson.EJSON.parse(data, CANONICAL));
  }

  #serialize(document: Document): Buffer {
    const bytes = this.bson.serialize(document, { ignoreUndefined: false });
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  /** The library's own stringify takes several times as long, so it gets only the rarer types. */
  #json(value: unknown, seen: { unusual: boolean }): string {
    if (typeof value === 'string' || typeof value === 'boolean') return JSON.stringify(value);
    if (value === null || value === undefined) return 'null';
    if (Array.isArray(value)) return `[${value.map((one) => this.#json(one, seen)).join()}]`;
    if (value instanceof Date) return `{"$date":{"$numberLong":"${value.getTime()}"}}`;
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) {
      const fields = Object.entries(value).map(([key, field]) => {
        seen.unusual ||= SPECIAL_KEY.test(key);
        return `${JSON.stringify(key)}:${this.#json(field, seen)}`;
      });
      return `{${fields.join()}}`;
    }
    const { bson } = this;
    if (prototype === bson.ObjectId.prototype) return `{"$oid":"${value}"}`;
    if (prototype === bson.Int32.prototype) return `{"$numberInt":"${value}"}`;
    if (prototype === bson.Long.prototype) return `{"$numberLong":"${value}"}`;
    seen.unusual ||= prototype !== bson.Double.prototype || Number.isNaN(Number(value));
    return bson.EJSON.stringify(value, CANONICAL);
  }

  /** As Maps, since an object would sort the keys that are numbers. */
  #inOrder(bytes: Buffer): Map<string, unknown> {
    const fields = new Map<string, unknown>();
    for (const [type, nameAt, nameLength, at, length] of this.bson.onDemand.parseToElements(bytes)) {
      fields.set(
        bytes.toString('utf8', nameAt, nameAt + nameLength),
        this.#value(type, bytes.subarray(at, at + length)),
      );
    }
    return fields;
  }

  #value(type: number, bytes: Buffer): unknown {
    if (type === TYPES.document) return this.#inOrder(bytes);
    if (type === TYPES.array) return [...this.#inOrder(bytes).values()];
    // Other languages write "never" as a date that is beyond JavaScript's.
    if (type === TYPES.date) return Object.assign(new Date(0), { getTime: () => Number(bytes.readBigInt64LE()) });
    const alone = Buffer.concat([Buffer.from([0, 0, 0, 0, type, 0x76, 0]), bytes, Buffer.from([0])]);
    alone.writeInt32LE(alone.length);
    return this.bson.deserialize(alone, EXACT).v;
  }
}
