-- Every order and every customer. Guests order without a customer_id.
SELECT o.order_id, o.day, c.id AS customer_id, c.country
FROM orders o
FULL JOIN customers c ON o.customer_id = c.id
