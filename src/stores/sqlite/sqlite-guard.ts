export type SqliteGuard = object;
