BEGIN;
CREATE TABLE customers (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT, phone TEXT, region TEXT NOT NULL, password_hash TEXT
);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price DECIMAL(8,2) NOT NULL, cost DECIMAL(8,2));
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, product_id INTEGER NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL CHECK (quantity > 0), total DECIMAL(8,2) NOT NULL, placed_at DATETIME NOT NULL
);
CREATE INDEX orders_by_customer ON orders (customer_id);
CREATE TABLE payroll (id INTEGER PRIMARY KEY, role TEXT NOT NULL, salary INTEGER NOT NULL);

INSERT INTO customers VALUES
  (1, 'Alder Cafe', 'hello@alder.example', '+44 20 7946 0101', 'EU', 'not-a-real-hash'),
  (2, 'Birch Books', 'shop@birch.example', '+44 20 7946 0102', 'EU', 'not-a-real-hash'),
  (3, 'Cedar Diner', 'desk@cedar.example', '+1 202 555 0103', 'US', 'not-a-real-hash'),
  (4, 'Dogwood Hotel', 'stay@dogwood.example', NULL, 'EU', 'not-a-real-hash'),
  (5, 'Elm Market', 'buy@elm.example', '+1 202 555 0105', 'US', 'not-a-real-hash');
INSERT INTO products VALUES (1, 'Espresso beans', 14.5, 8), (2, 'Green tea', 6.25, 2.5), (3, 'Oat milk', 2.75, 1.5);
INSERT INTO payroll VALUES (1, 'Roaster', 41000), (2, 'Driver', 33000);

WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 120)
INSERT INTO orders
SELECT n, n * 7 % 5 + 1, products.id, n % 4 + 1, (n % 4 + 1) * price, datetime('2025-01-01 09:00', '+' || (n * 17) || ' hours')
FROM counter JOIN products ON products.id = n % 3 + 1;
COMMIT;
