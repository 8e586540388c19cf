PRAGMA application_id = 1718447218;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE censuses (number INTEGER PRIMARY KEY, name TEXT, key TEXT, members TEXT);
INSERT INTO "censuses" VALUES(1,'pyAFCNnX7','id','3Q3oqlzzAC8Y7FAXmgmNY6FL');
CREATE TABLE entries (
        number INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        reviewer TEXT NOT NULL,
        kind TEXT NOT NULL,  -- verdict, add, rename, merge, retire, table or undo
        row_id TEXT,
        true_tags TEXT,  -- lists of tags are JSON
        false_tags TEXT,
        checked TEXT,
        drawn TEXT,
        was_tagged TEXT,
        fingerprint TEXT,
        census INTEGER REFERENCES censuses,
        detail TEXT  -- JSON: a verdict's notes, a change's tags, or the number that an undo undoes
    );
INSERT INTO "entries" VALUES(1,'2026-12-30T03:45:07Z','','table',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'["4Pbh",true,["1","2","3"],["73e88ae335f559cd","354ff9e6c5c53d32","489252293f41aad2"],["rjiWVkLs","FB4N6KT0","5FGwq6a8"],["a","b"]]');
INSERT INTO "entries" VALUES(2,'2026-12-30T03:45:07Z','ann','verdict','1','["a"]','["b"]','all','random','["a", "b"]','r73e88ae335f559cd.0.4Pbh.jmMg67w5qvAI',1,NULL);
INSERT INTO "entries" VALUES(3,'2026-12-30T03:45:07Z','bo','verdict','2','["b"]','["a"]','all','chosen','["a"]','r354ff9e6c5c53d32.0.4Pbh.jmMgBOQqbuep',NULL,NULL);
INSERT INTO "entries" VALUES(4,'2026-12-30T03:45:07Z','bo','undo',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'3');
INSERT INTO "entries" VALUES(5,'2026-12-30T03:45:07Z','ann','rename',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'["b", "c"]');
CREATE TABLE leases (row_key TEXT PRIMARY KEY, reviewer TEXT, until REAL);
INSERT INTO "leases" VALUES('2354ff9e6c5c53d32 ','bo',1.79860290721758794788e+09);
CREATE TABLE links (hash TEXT PRIMARY KEY, reviewer TEXT, made TEXT, revoked TEXT);
CREATE TRIGGER no_update BEFORE update ON entries BEGIN SELECT RAISE(ABORT, 'entries are only ever added'); END;
CREATE TRIGGER no_delete BEFORE delete ON entries BEGIN SELECT RAISE(ABORT, 'entries are only ever added'); END;
COMMIT;
