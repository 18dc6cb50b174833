CREATE TABLE tickets (id integer PRIMARY KEY, subject varchar(80) NOT NULL, state enum('open', 'closed') NOT NULL);
INSERT INTO tickets VALUES (1, 'Late delivery', 'closed'), (2, 'Wrong grind', 'open');

CREATE USER reader IDENTIFIED BY 'example-reader';
GRANT SELECT ON tickets TO reader;
