CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, email text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers, total numeric(8, 2), placed_on date);
INSERT INTO customers VALUES (1, 'Alder Cafe', 'hello@alder.example'), (2, 'Birch Books', 'shop@birch.example');
INSERT INTO orders VALUES (1, 1, 29.00, '2025-01-06'), (2, 1, 6.25, '2025-02-03'), (3, 2, 14.50, '2025-02-10');

CREATE ROLE reader LOGIN PASSWORD 'example-reader';
GRANT SELECT ON customers, orders TO reader;
