import { EventEmitter } from 'node:events';
import { facade } from '../../../engine/facade.ts';

const names = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

/** The collection's methods that read and write no records. */
export const HARMLESS_ON_COLLECTION = names(`
  options isCapped drop createIndex createIndexes dropIndex dropIndexes listIndexes indexes indexExists indexInformation
  listSearchIndexes createSearchIndex createSearchIndexes dropSearchIndex updateSearchIndex`);

/** A cursor's methods that set up its query, or hand out what the guarded query has brought. The last line is internal. */
export const HARMLESS_ON_CURSOR = names(`
  filter hint min max returnKey showRecordId addQueryModifier comment maxAwaitTimeMS maxTimeMS project sort allowDiskUse
  collation limit skip addStage group match out lookup redact unwind geoNear addCursorFlag map withReadPreference
  withReadConcern batchSize rewind bufferedCount stream forEach close
  getMore cursorInit fetchBatch cleanup emitClose trackCursor transformDocument throwIfInitialized asyncDispose
  resolveExplainTimeoutOptions emitAndLog emitAndLogHeartbeat emitAndLogCommand`);

/** A bulk builder's methods that only gather operations. The last line is internal. */
export const HARMLESS_ON_BULK = names(`
  insert find raw addToOperationsList
  handleWriteError shouldForceServerObjectId`);

/** The names of the methods that an object's classes give it, apart from those of Object and EventEmitter. */
function methodsOf(object: object): string[] {
  const prototype = Object.getPrototypeOf(object);
  if (!prototype || prototype === Object.prototype || prototype === EventEmitter.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype))
    .filter(([name, { value }]) => typeof value === 'function' && name !== 'constructor')
    .map(([name]) => name);
  return [...new Set([...own, ...methodsOf(prototype)])];
}

const refused = new WeakMap<object, object>();

/** Gives one of the driver's objects our methods, and has it refuse those that are neither ours nor harmless. */
export function override<T extends object>(object: T, methods: object, harmless: ReadonlySet<string>): T {
  let refusals = refused.get(object.constructor);
  if (!refusals) {
    const unknown = methodsOf(object).filter((name) => !harmless.has(name) && !(name in methods));
    const refusing = facade(Object.getPrototypeOf(object), {}, harmless);
    refusals = Object.fromEntries(unknown.map((name) => [name, refusing[name]]));
    refused.set(object.constructor, refusals);
  }
  return Object.assign(object, methods, refusals);
}
