// The other side of sqlite-thread.ts: runs each text of SQL that it is sent, on a connection of its own.
import { createRequire } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';

const Database = createRequire(import.meta.url)('better-sqlite3');
let db;

parentPort.on('message', ({ sql, query }) => {
  try {
    db ??= new Database(workerData, { fileMustExist: true, timeout: 0 });
    db.exec(sql);
    parentPort.postMessage({ value: query && db.prepare(query).pluck().get() });
  } catch ({ code, message }) {
    if (db?.inTransaction) db.exec('ROLLBACK');
    parentPort.postMessage({ failure: { code, message } });
  }
});
