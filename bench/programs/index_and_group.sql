-- Fills a table in memory, indexes it, and groups it.
PRAGMA temp_store = MEMORY;
CREATE TABLE sale (id INTEGER PRIMARY KEY, customer TEXT, region INTEGER, note TEXT);
WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 200000)
INSERT INTO sale
SELECT n, 'customer ' || (n * 7919 % 20011), n % 97, printf('%.*c', 10 + n % 60, 'x') FROM counter;
CREATE INDEX sale_by_customer ON sale (customer);
SELECT count(*), sum(length(notes))
FROM (SELECT group_concat(note) AS notes FROM sale GROUP BY customer);
SELECT sum(customers)
FROM (SELECT count(DISTINCT upper(customer)) AS customers FROM sale GROUP BY region);
