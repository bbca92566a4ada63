export type SqliteConnection = object;
