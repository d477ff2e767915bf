-- A tour of SQLite that uses no clock, no file and no random number.
CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT NOT NULL, weight REAL, kind INT);
CREATE TABLE log(entry);
CREATE INDEX by_kind ON item(kind, name);
CREATE TRIGGER note AFTER DELETE ON item BEGIN INSERT INTO log VALUES (old.name); END;
WITH RECURSIVE number(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM number WHERE n < 200)
INSERT INTO item SELECT n, printf('item %03x', n * 37 % 251), n / 7.0, n % 9 FROM number;
UPDATE item SET weight = NULL WHERE name LIKE '%a_';
BEGIN;
DELETE FROM item WHERE kind IN (2, 3);
ROLLBACK;
DELETE FROM item WHERE id % 50 = 0;
.mode box
SELECT kind, count(*), round(avg(weight), 2), max(name) FROM item GROUP BY kind ORDER BY 3 DESC;
SELECT a.name, rank() OVER (ORDER BY b.weight) FROM item a JOIN item b ON a.kind = b.id LIMIT 3;
SELECT json_group_array(entry), date('2001-02-03', '+1 month') FROM log;
PRAGMA integrity_check;
