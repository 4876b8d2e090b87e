# A small company's checks. All of its data is made up.
defaults: {every: 1d}

connections:
  dwh: sqlite:///dwh.sqlite

datasets:
  shop: {file: shop/orders.csv, system: Shop, owner: shop-team}
  warehouse: {file: warehouse/orders.csv, system: Warehouse, owner: data-team}
  invoices: {file: erp/invoices.csv, system: ERP, owner: finance}
  chart: {file: erp/accounts.csv, system: ERP}
  journal: {file: "inbox/JOURNAL_*.csv", pick: latest, system: ERP, owner: finance}
  old_crm: {file: crm/old, system: Old CRM}
  new_crm: {file: crm/new, system: New CRM, owner: migration}
  bank: {file: bank/statement.csv, system: Bank}
  receipts: {file: erp/receipts.csv, system: ERP, owner: finance}
  payroll: {file: hr/payroll.csv, system: HR, owner: people-team}

checks:
  orders:
    kind: rows
    source: shop
    target: warehouse
    key: order_id
    amount: amount
    date: placed_on
    snapshot: true
  revenue:
    kind: totals
    source: shop
    target: warehouse
    group_by: region
    key: order_id
    metrics:
      orders: count(*)
      revenue: {source: sum(amount), detail: true}
  invoicing:
    kind: groups
    owner: finance
    inputs: {shop: order_id, invoices: order_id}
    rules:
      billed_in_full: {type: accumulate, left: shop, right: invoices, value: amount}
  bank_account:
    kind: match
    source: bank
    target: receipts
    every: 7d
  crm_migration:
    kind: schema
    source: old_crm
    target: new_crm
    key: id
    owner: migration
    snapshot: true
    every: 7d
  journal_arrived:
    kind: flow
    entity: file
    owner: data-team
    counts:
      source_count: {from: inbox/control.txt, rows: 'lines=(\d+)'}
      insert_count: journal
  payroll_sent:
    kind: flow
    entity: file
    counts: {source_count: payroll, insert_count: {from: hr/receipt.txt, rows: 1}}
  stock:
    kind: rows
    source: shop
    target: warehouse
    key: order_id
    columns: quantity
  year_end:
    kind: totals
    source: shop
    target: invoices
    metrics: {billed: sum(amount)}
    every: 365d

loads:
  accounts: {kind: dimension_type_2, from: chart, connection: dwh, table: DimAccount, key: account, every: 31d}
  ledger:
    kind: transaction_fact
    from: journal
    connection: dwh
    table: FactLedger
    columns: {amount: "decimal(12,2)"}
    lookups:
      account_sk: {table: DimAccount, match: {account: account}, take: sk, where: scd_active = 1}
    max_rejects: 5%
