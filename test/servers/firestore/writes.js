import { invalid, refusal, unimplemented } from './status.js';
import {
  compare,
  elementsOf,
  getField,
  isNumber,
  numberOf,
  parsePath,
  sizeOf,
  toMicros,
  toTimestamp,
  typed,
  withField,
} from './values.js';

const LARGEST_DOCUMENT = 2 ** 20;
const LARGEST_COMMIT = 10 * 2 ** 20;

export const nameOf = (write) => write.delete ?? write.update.name;
const asMap = (fields) => typed('mapValue', { fields });
const bytesOf = (document) => (document ? sizeOf(asMap(document.fields)) + document.name.length + 32 : 0);

export function checkName(database, name) {
  if (!name.startsWith(`${database.name}/documents/`)) throw invalid(`"${name}" is not in this database.`);
  for (const id of name.split('/').slice(5)) {
    if (/^(\.{0,2}|__.*__)$/s.test(id)) throw invalid(`Resource id "${id}" is invalid because it is reserved.`);
    if (Buffer.byteLength(id) > 1500) throw invalid('The key path element name is longer than 1500 bytes.');
  }
}

function checkPrecondition({ exists, updateTime } = {}, name, stored) {
  if (exists === true && !stored) throw refusal('NOT_FOUND', `No document to update: ${name}`);
  if (exists === false && stored) throw refusal('ALREADY_EXISTS', `Document already exists: ${name}`);
  const version = stored ? toMicros(stored.updateTime) : 0;
  if (updateTime && toMicros(updateTime) !== version) {
    throw refusal(
      'FAILED_PRECONDITION',
      `the stored version (${version}) does not match the required base version (${toMicros(updateTime)})`,
    );
  }
}

/** A value as it is stored: times are cut to microseconds, and an array may not hold an array. */
function stored(value) {
  const { timestampValue, arrayValue, mapValue } = value;
  if (timestampValue) {
    const { nanos = 0 } = timestampValue;
    return typed('timestampValue', { ...timestampValue, nanos: nanos - (nanos % 1000) });
  }
  if (elementsOf(value).some((element) => element.arrayValue)) throw invalid('Nested arrays are not allowed.');
  if (arrayValue) return typed('arrayValue', { values: elementsOf(value).map(stored) });
  if (!mapValue) return value;
  return asMap(Object.fromEntries(Object.entries(mapValue.fields ?? {}).map(([key, field]) => [key, stored(field)])));
}

function transformed(value, transform, time) {
  const { setToServerValue, increment, appendMissingElements, removeAllFromArray } = transform;
  const holds = (list, element) => list.some((other) => compare(element, other) === 0);
  if (setToServerValue) return typed('timestampValue', toTimestamp(time - (time % 1000)));
  if (increment) {
    if (!isNumber(value)) return increment;
    if (value.doubleValue !== undefined || increment.doubleValue !== undefined) {
      return typed('doubleValue', numberOf(value) + numberOf(increment));
    }
    return typed('integerValue', String(BigInt(value.integerValue) + BigInt(increment.integerValue)));
  }
  if (appendMissingElements) {
    const add = (list, element) => (holds(list, element) ? list : [...list, element]);
    return typed('arrayValue', { values: (appendMissingElements.values ?? []).reduce(add, elementsOf(value)) });
  }
  if (!removeAllFromArray) throw unimplemented(`the transform ${transform.transformType}`);
  const values = elementsOf(value).filter((element) => !holds(removeAllFromArray.values ?? [], element));
  return typed('arrayValue', { values });
}

function updated(before, { update, updateMask, updateTransforms = [] }, time) {
  const given = stored(asMap(update.fields)).mapValue.fields;
  const merge = (fields, path) => withField(fields, path, getField(given, path));
  let fields = updateMask ? (updateMask.fieldPaths ?? []).map(parsePath).reduce(merge, before?.fields ?? {}) : given;
  for (const transform of updateTransforms) {
    const path = parsePath(transform.fieldPath);
    fields = withField(fields, path, transformed(getField(fields, path), transform, time));
  }
  // A write that changes nothing keeps the old update time.
  if (before && JSON.stringify(before.fields) === JSON.stringify(fields)) return before;
  const updateTime = toTimestamp(time);
  const document = { name: update.name, fields, createTime: before?.createTime ?? updateTime, updateTime };
  if (bytesOf(document) > LARGEST_DOCUMENT) {
    throw invalid(`Document '${update.name}' cannot be written because its size exceeds the maximum allowed size.`);
  }
  return document;
}

/** A delete counts the document that it removes. */
export function checkSize(database, writes) {
  const bytes = writes.reduce((sum, write) => sum + bytesOf(write.update ?? database.get(write.delete)), 0);
  if (bytes > LARGEST_COMMIT) throw invalid('Transaction too big. Decrease transaction size.');
}

/** Applies the writes in order: all of them, or none. */
export function commit(database, writes, usage) {
  const time = database.tick();
  const changes = new Map();
  const writeResults = writes.map((write) => {
    const name = nameOf(write);
    checkName(database, name);
    const before = changes.has(name) ? changes.get(name) : database.get(name);
    checkPrecondition(write.currentDocument, name, before);
    const after = write.update && updated(before, write, time);
    changes.set(name, after);
    return { updateTime: after?.updateTime };
  });
  database.apply(changes, time);
  for (const write of writes) usage[write.update ? 'writes' : 'deletes']++;
  return { writeResults, commitTime: toTimestamp(time) };
}
