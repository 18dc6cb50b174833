CREATE TABLE stores (id integer PRIMARY KEY, name varchar(20) NOT NULL, region varchar(9));
CREATE TABLE customers (
  id integer PRIMARY KEY, store_id integer, name varchar(20), email varchar(40), phone varchar(20), note text,
  password_hash varchar(40), CONSTRAINT customer_store FOREIGN KEY (store_id) REFERENCES stores (id)
);
CREATE TABLE orders (
  id integer PRIMARY KEY, customer_id integer NOT NULL, status varchar(9), quantity integer, placed DATETIME, meta json,
  CONSTRAINT order_customer FOREIGN KEY (customer_id) REFERENCES customers (id)
);
INSERT INTO stores VALUES (1, 'North', 'EU'), (2, 'South', 'US'), (3, 'Closed', 'eu');
INSERT INTO customers VALUES
  (1, 1, 'Ann', 'ann@one.example', '555-010-1234', 'Likes 100% dark roast', 'hunter2'),
  (2, 1, 'Bob', 'bob@x@two.example', '1234567', 'roast, but light; 100 bags', 'hunter2'),
  (3, 2, 'D''Arcy', 'nowhere', NULL, 'a | b_c *x* <i>', 'hunter2'),
  (4, 2, 'Émile', NULL, '555-010-9999', 'NULL', 'hunter2'),
  (5, NULL, 'Fay', 'ann@one.example', '', NULL, 'hunter2');
INSERT INTO orders VALUES
  (1, 1, 'paid', 2, '2025-01-05 09:30:00', '{"gift": true, "box": {"size": 10}, "tags": ["a", "b"]}'),
  (2, 1, 'new', 4, '2025-01-31 23:59:59', '{"gift": false, "box": {"size": 9}}'),
  (3, 2, 'paid', 6, '2025-02-01 00:00:00', '{"box": {"size": "big"}}'),
  (4, 3, 'paid', NULL, '2025-05-14 12:00:00', '{"gift": null}'),
  (5, 3, 'lost', 8, NULL, NULL),
  (6, 5, NULL, 2, '2024-12-30 08:00:00', '{"box": {"size": 10.0}}');
